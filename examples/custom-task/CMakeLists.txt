cmake_minimum_required(VERSION 3.25)
project(Joint LANGUAGES CXX)

find_package(Lockstep 0.1 REQUIRED COMPONENTS task)

add_executable(joint joint.cpp)
target_link_libraries(joint PRIVATE Lockstep::task)
