# `cargo xtask bench pmr` builds and runs this.

cmake_minimum_required(VERSION 3.16)
project(pmr CXX)
set(CMAKE_BUILD_TYPE Release)

find_package(keel REQUIRED)
add_executable(pmr pmr.cpp)
target_link_libraries(pmr PRIVATE keel::keel)
