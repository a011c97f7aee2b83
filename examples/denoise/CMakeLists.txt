cmake_minimum_required(VERSION 3.25)
project(denoise LANGUAGES C)

add_executable(denoise denoise.c)

# Set denoiser_DIR to the folder that `statelift compile --native --name denoiser` wrote.
find_package(denoiser REQUIRED)
target_link_libraries(denoise PRIVATE denoiser::denoiser)
