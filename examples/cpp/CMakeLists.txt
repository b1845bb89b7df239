# A project of its own, which uses an installed Tensorhold.
cmake_minimum_required(VERSION 3.25)
project(average LANGUAGES C CXX)

find_package(tensorhold 0.1 REQUIRED)

add_executable(average average.cc)
target_link_libraries(average PRIVATE tensorhold::client)
