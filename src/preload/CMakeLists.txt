# The library behind --warm. It runs inside other programs, so it takes no sanitizer, and it names no version of the
# C library, so that it loads on any node.
add_library(mapstream-warm MODULE entry.c library.c locale.c park.c self.c symbols.c)
target_compile_options(mapstream-warm PRIVATE -ffreestanding -fno-stack-protector -fno-sanitize=all -fvisibility=hidden)
# Each mapping is copied for each file, and the last two options save two.
target_link_options(mapstream-warm PRIVATE -nostdlib -fno-sanitize=all LINKER:-z,initfirst,-z,noseparate-code,-z,norelro)
set_target_properties(mapstream-warm PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${PARTS_FOLDER})
add_dependencies(mapstream mapstream-warm)
install(TARGETS mapstream-warm DESTINATION ${PARTS_FOLDER})
