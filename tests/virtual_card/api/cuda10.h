// CUDA 10.2's own interface, for the stand-ins that lie below the bridge of a retargeted wheel.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include <complex>
#include <tuple>

#include "takeover.h"

// The driver's header, which is CUDA 11's, has a few of the same names.
namespace cuda10 {
#include <cuda_10_2.h>
}
using namespace cuda10;

template <class Result, class... Parameters>
std::tuple<Parameters...> parameters_of(Result (*)(Parameters...));

// As STAND_IN, but it compiles only with the very parameters that the header gives the function.
#define AS_DECLARED(name, ...)                                           \
  STAND_IN(name, __VA_ARGS__);                                           \
  static_assert(std::is_same_v<decltype(parameters_of(stand_in_##name)), \
                               decltype(parameters_of(name))>);          \
  STAND_IN(name, __VA_ARGS__)

// The libraries have most functions once for each type, which a letter names.
#define FOR_EACH_TYPE(DEFINE) \
  DEFINE(S, float) DEFINE(D, double) DEFINE(C, cuComplex) DEFINE(Z, cuDoubleComplex)

// The stand-ins compute with this, whatever the type in memory.
using Number = std::complex<double>;

template <class T>
Number read(const T& place) {
  if constexpr (std::is_class_v<T>) {
    return {place.x, place.y};
  } else {
    return double(place);
  }
}

template <class T>
void write(T& place, Number value) {
  if constexpr (std::is_class_v<T>) {
    place.x = value.real(), place.y = value.imag();
  } else {
    place = value.real();
  }
}

// Stores alpha * value + beta * place. With a beta of 0, the place may hold anything, even NaN.
template <class T>
void blend(T& place, Number alpha, Number value, Number beta) {
  // A complex product would turn a real infinity into NaN.
  auto times = [](Number a, Number b) { return std::is_class_v<T> ? a * b : a.real() * b.real(); };
  write(place, times(alpha, value) + (beta == 0.0 ? 0.0 : times(beta, read(place))));
}

// Calls work(T()) for the type that `type` names. False if there is no stand-in for it.
template <class Work>
bool with_type(cudaDataType type, Work work) {
  switch (type) {
    case CUDA_R_16F: return work(_Float16()), true;
    case CUDA_R_32F: return work(float()), true;
    case CUDA_R_64F: return work(double()), true;
    case CUDA_C_32F: return work(cuComplex()), true;
    case CUDA_C_64F: return work(cuDoubleComplex()), true;
    default: return false;
  }
}
