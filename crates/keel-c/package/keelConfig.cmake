# Defines keel::keel, the shared library, keel::static, and on Linux keel::malloc. Every path follows
# this file's own.

if(TARGET keel::keel)
  return()
endif()

get_filename_component(_keel_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
string(REPLACE " " ";" _keel_system_libraries "@SYSTEM_LIBRARIES@")

add_library(keel::keel SHARED IMPORTED)
set_target_properties(keel::keel PROPERTIES
  IMPORTED_LOCATION "${_keel_prefix}/@SHARED@"
  INTERFACE_INCLUDE_DIRECTORIES "${_keel_prefix}/include")
if(WIN32)
  set_target_properties(keel::keel PROPERTIES IMPORTED_IMPLIB "${_keel_prefix}/@IMPORT@")
endif()

add_library(keel::static STATIC IMPORTED)
set_target_properties(keel::static PROPERTIES
  IMPORTED_LOCATION "${_keel_prefix}/@STATIC@"
  INTERFACE_INCLUDE_DIRECTORIES "${_keel_prefix}/include"
  INTERFACE_LINK_LIBRARIES "${_keel_system_libraries}")

if(EXISTS "${_keel_prefix}/lib/libkeel_malloc.so")
  add_library(keel::malloc SHARED IMPORTED)
  set_target_properties(keel::malloc PROPERTIES
    IMPORTED_LOCATION "${_keel_prefix}/lib/libkeel_malloc.so")
endif()

# A project in C alone knows no C++ compiler, and CMake would refuse it the feature.
if(CMAKE_CXX_COMPILER_LOADED)
  set_target_properties(keel::keel keel::static PROPERTIES INTERFACE_COMPILE_FEATURES cxx_std_17)
endif()

unset(_keel_prefix)
unset(_keel_system_libraries)
