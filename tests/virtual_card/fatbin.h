// Finds the code in a fat binary, which is the container that nvcc makes of one CUDA file.
#pragma once

#include "machine.h"
#include "ptx/program.h"

// The module that `card` runs from that container. It is read once.
Module& module_in(const char* container, const Card& card);
bool is_fat_binary(const char* image);
