// What the stand-ins for cuDNN 7 and 8 have in common.
//
// They are plain loops in double precision, written from cuDNN's manual. They show that TensorFlow
// asks for the right thing and uses the answer rightly, and nothing about cuDNN's own kernels.
// Descriptors are made by the real library, and are read back through it.
#pragma once

#include <dlfcn.h>

#include <array>
#include <vector>

#include "../fault.h"
#include "../machine.h"
#include "../memory.h"
#include "takeover.h"

using Descriptor = void*;
using Handle = void*;
constexpr int kNotSupported = 9;

template <class... Arguments>
void call_real_cudnn(const char* name, Arguments... arguments) {
  static void* seventh = dlopen("libcudnn.so.7", RTLD_NOW | RTLD_NOLOAD);
  static void* library = seventh ? seventh : dlopen("libcudnn.so.8", RTLD_NOW | RTLD_NOLOAD);
  auto function = reinterpret_cast<int (*)(Arguments...)>(dlsym(library, name));
  if (int status = function(arguments...)) fault(name, " gave status ", status);
}

// Batch, channel, and up to three axes of space. An axis that a tensor lacks has size 1.
using Index = std::array<int, 5>;
using Space = std::array<int, 3>;

// Calls work(index) for every index below `sizes`, with the last axis changing fastest.
template <size_t N, class Work>
void for_each_index(const std::array<int, N>& sizes, Work work) {
  size_t count = 1;
  for (int size : sizes) count *= size;
  for (std::array<int, N> index{}; count--;) {
    work(index);
    for (int axis = N - 1; axis >= 0 && ++index[axis] == sizes[axis]; axis--) index[axis] = 0;
  }
}

// A copy of some numbers on the card, which can be written back.
class Tensor {
 public:
  static Tensor of(Descriptor tensor, void* memory);
  static Tensor of_filter(Descriptor filter, void* memory);

  Index sizes{1, 1, 1, 1, 1};
  std::vector<double> values;

  Space space() const { return {sizes[2], sizes[3], sizes[4]}; }
  double& operator[](const Index& index);
  // Starts a result: the values become zeros.
  Tensor& cleared();
  // Stores alpha * values + beta * what the card held. Both factors are given as cuDNN takes them.
  int store(const void* alpha, const void* beta);
  int store();

 private:
  enum DataType { kFloat, kDouble, kHalf };

  void load(void* memory);
  void blend(double alpha, double beta);
  size_t offset(const Index& index) const;
  double read(size_t offset) const;

  DataType type_;
  Index strides_{};
  void* memory_;
};

// Where a convolution's or a pooling's window lies on its input.
struct Window {
  Space padding{0, 0, 0}, stride{1, 1, 1}, dilation{1, 1, 1};

  // cuDNN can leave anything in the axes that a descriptor does not have.
  void end_at(int rank) {
    for (int axis = rank; axis < 3; axis++) padding[axis] = 0, stride[axis] = dilation[axis] = 1;
  }

  // Sets the space axes of `input`. False if that tap of the window falls into the padding.
  bool locate(const Index& output, const Space& tap, const Index& sizes, Index& input) const {
    for (int axis = 0; axis < 3; axis++) {
      int place = output[axis + 2] * stride[axis] + tap[axis] * dilation[axis] - padding[axis];
      if (place < 0 || place >= sizes[axis + 2]) return false;
      input[axis + 2] = place;
    }
    return true;
  }
};
