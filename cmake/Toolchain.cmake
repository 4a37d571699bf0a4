# How everything is compiled and linked.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

find_program(CCACHE ccache)
if(CCACHE)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE})
endif()

find_program(LLD ld.lld)
if(LLD)
  # A program that was written through a mapping stays cached in single pages, and starts slower
  # than one that was copied or read from the disk.
  add_link_options(-fuse-ld=lld -Wl,--no-mmap-output-file)
endif()

# Designated initialisers leave members at their defaults on purpose.
add_compile_options(-Wall -Wextra -Wpedantic -Wno-missing-field-initializers -Wnon-virtual-dtor
                    -ffunction-sections -fdata-sections -fstack-protector-strong)
add_link_options(-Wl,--gc-sections)
# Shared libraries such as libcurl bring their own OpenSSL and zstd, and must not bind to our copies.
add_link_options(-Wl,--exclude-libs,libssl.a:libcrypto.a:libzstd.a)
if(SORTIE_WERROR)
  add_compile_options(-Werror)
endif()
if(SORTIE_SANITIZE)
  add_compile_options(-fsanitize=${SORTIE_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  # Asio has fences, which the thread sanitizer does not follow.
  add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-tsan>)
  # g++ guards each of the undefined-behaviour checks' own records as a global, and relocates them
  # all. Every start of a program would take 200 MB and ten times as long.
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND SORTIE_SANITIZE MATCHES "undefined")
    add_compile_options(-fno-pie --param=asan-globals=0)
    add_link_options(-no-pie)
  endif()
  # Linked dynamically side by side, the second runtime ignores its log_path.
  add_link_options(-fsanitize=${SORTIE_SANITIZE}
                   "$<$<CXX_COMPILER_ID:GNU>:-static-libasan;-static-libubsan;-static-libtsan>")
endif()

# sortie_layer(NAME LIBRARY...): the folder src/NAME, less its main.cpp, as the target sortie_NAME.
function(sortie_layer name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/${name}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  add_library(sortie_${name} STATIC ${sources})
  target_include_directories(sortie_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(sortie_${name} PUBLIC ${ARGN})
endfunction()

# sortie_program(PROGRAM LAYER [PORTABLE]): a portable program runs on any Linux as one file.
function(sortie_program program layer)
  add_executable(${program} ${PROJECT_SOURCE_DIR}/src/${layer}/main.cpp)
  target_link_libraries(${program} PRIVATE sortie_${layer})
  if(SORTIE_SANITIZE STREQUAL "thread")
    target_sources(${program} PRIVATE ${PROJECT_SOURCE_DIR}/tests/sanitizers/threads.cpp)
  endif()
  if(SORTIE_STATIC AND "PORTABLE" IN_LIST ARGN)
    target_link_options(${program} PRIVATE -static)
  endif()
endfunction()
