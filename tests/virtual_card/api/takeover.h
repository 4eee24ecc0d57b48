// Puts the virtual card's stand-ins in the place of NVIDIA's run-time and libraries.
//
// A test gives a program nothing but the driver, libcuda.so.1. NVIDIA's libraries cannot work
// through it, since they use private parts of the real driver and hold no PTX that it could run.
// So when a program starts the driver, their functions are overwritten with jumps to the stand-ins.
// That is done in memory, and it also reaches a run-time that is linked into TensorFlow.
#pragma once

void take_over_libraries();

// Defines the stand-in for a function. 0 means success in all of these libraries.
#define STAND_IN(name, ...) extern "C" int stand_in_##name(__VA_ARGS__)
#define DOES_NOTHING(name) \
  STAND_IN(name) { return 0; }
