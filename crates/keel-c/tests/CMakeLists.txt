# The C++ tests, linked to each library as CMake's package says.

cmake_minimum_required(VERSION 3.16)
project(keel-tests CXX)

find_package(keel 99 QUIET)
if(keel_FOUND)
  message(FATAL_ERROR "the package passed for a version that it is not")
endif()
find_package(keel REQUIRED)
# CMake would call the headers the system's, and so hide their warnings.
set(CMAKE_NO_SYSTEM_FROM_IMPORTED TRUE)

add_library(cpp OBJECT owners.cpp)
target_include_directories(cpp PRIVATE $<TARGET_PROPERTY:keel::keel,INTERFACE_INCLUDE_DIRECTORIES>)
set_target_properties(cpp PROPERTIES CXX_STANDARD 17 CXX_EXTENSIONS FALSE)

add_executable(cpp-shared $<TARGET_OBJECTS:cpp>)
target_link_libraries(cpp-shared PRIVATE keel::keel)
add_executable(cpp-static $<TARGET_OBJECTS:cpp>)
target_link_libraries(cpp-static PRIVATE keel::static)

add_executable(no-exceptions no_exceptions.cpp)
target_compile_options(no-exceptions PRIVATE -fno-exceptions -fno-rtti -fno-sanitize=vptr)
target_link_libraries(no-exceptions PRIVATE keel::keel)
set_target_properties(no-exceptions PROPERTIES CXX_STANDARD 20)

# A sanitizer has a malloc of its own.
if(TARGET keel::malloc)
  add_library(on-malloc OBJECT on_malloc.cpp)
  target_compile_options(on-malloc PRIVATE -fno-sanitize=all)
  target_link_libraries(on-malloc PRIVATE keel::keel)
  foreach(library keel static)
    add_executable(malloc-${library} $<TARGET_OBJECTS:on-malloc>)
    target_link_libraries(malloc-${library} PRIVATE -fno-sanitize=all -pthread keel::malloc keel::${library})
  endforeach()
endif()

# The benchmark is only kept compiling.
add_library(bench OBJECT ../bench/pmr.cpp)
target_compile_options(bench PRIVATE -fno-sanitize=all)
target_link_libraries(bench PRIVATE keel::keel)
