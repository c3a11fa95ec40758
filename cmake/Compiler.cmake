# Settings that every target shares.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

find_program(CCACHE ccache)
if(CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE})
endif()

# -Wno-psabi: on ARM, GCC notes an ABI change of GCC 7 at each use of some standard containers.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -Wno-psabi
                    -fstack-protector-strong -fno-semantic-interposition
                    -ffunction-sections -fdata-sections)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  add_compile_options(-Wno-restrict) # GCC bug 105329: false alarms inside std::string.
endif()
# Or on 32-bit Debian 12, stat and statvfs fail where an inode's number or a count needs 64 bits.
if(CMAKE_SIZEOF_VOID_P EQUAL 4)
  add_compile_definitions(_FILE_OFFSET_BITS=64)
endif()
add_link_options(LINKER:-z,relro,-z,now,--as-needed,--gc-sections)

# pqkx_optimise_lightly(TARGETS...): for code whose time goes to libraries and the kernel. It takes a
# quarter less time to compile. Not -O0: the linker may keep these targets' copies of the standard
# library's templates for the whole program.
function(pqkx_optimise_lightly)
  foreach(target IN LISTS ARGN)
    target_compile_options(${target} PRIVATE $<$<NOT:$<CONFIG:Debug,Sanitize>>:-O1>)
  endforeach()
endfunction()
