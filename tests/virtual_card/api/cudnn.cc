// The stand-in for cuDNN's handle, and the tensors that its other stand-ins work on.
#include "cudnn.h"

#include <algorithm>

STAND_IN(cudnnCreate, Handle* handle) {
  *handle = new char;
  return 0;
}

DOES_NOTHING(cudnnDestroy)
DOES_NOTHING(cudnnSetStream)

Tensor Tensor::of(Descriptor descriptor, void* memory) {
  Tensor tensor;
  int rank;
  call_real_cudnn("cudnnGetTensorNdDescriptor", descriptor, 5, &tensor.type_, &rank,
                  tensor.sizes.data(), tensor.strides_.data());
  std::fill(tensor.sizes.begin() + rank, tensor.sizes.end(), 1);
  tensor.load(memory);
  return tensor;
}

Tensor Tensor::of_filter(Descriptor descriptor, void* memory) {
  Tensor filter;
  int is_channels_last, rank;
  call_real_cudnn("cudnnGetFilterNdDescriptor", descriptor, 5, &filter.type_, &is_channels_last,
                  &rank, filter.sizes.data());
  std::fill(filter.sizes.begin() + rank, filter.sizes.end(), 1);
  int stride = 1;
  for (int axis : is_channels_last ? Index{1, 4, 3, 2, 0} : Index{4, 3, 2, 1, 0}) {
    filter.strides_[axis] = stride;
    stride *= filter.sizes[axis];
  }
  filter.load(memory);
  return filter;
}

double& Tensor::operator[](const Index& index) {
  size_t place = 0;
  for (int axis = 0; axis < 5; axis++) place = place * sizes[axis] + index[axis];
  return values[place];
}

Tensor& Tensor::cleared() {
  std::ranges::fill(values, 0);
  return *this;
}

int Tensor::store(const void* alpha, const void* beta) {
  auto factor = [&](const void* at) {
    return type_ == kDouble ? *static_cast<const double*>(at) : *static_cast<const float*>(at);
  };
  blend(factor(alpha), factor(beta));
  return 0;
}

int Tensor::store() {
  blend(1, 0);
  return 0;
}

void Tensor::load(void* memory) {
  if (type_ > kHalf) fault("there is no stand-in for cuDNN's data type ", type_);
  memory_ = memory;
  Index last = sizes;
  for (int& place : last) place--;
  size_t bytes = (offset(last) + 1) * (type_ == kDouble ? 8 : type_ == kFloat ? 4 : 2);
  auto address = reinterpret_cast<uint64_t>(memory);
  if (!allocation_at(address).holds(address, bytes)) fault("out of bounds: a tensor for cuDNN");
  for_each_index(sizes, [&](const Index& index) { values.push_back(read(offset(index))); });
}

void Tensor::blend(double alpha, double beta) {
  auto next = values.begin();
  for_each_index(sizes, [&](const Index& index) {
    size_t at = offset(index);
    // With a beta of 0, the card may hold anything, even NaN.
    double value = alpha * *next++ + (beta ? beta * read(at) : 0);
    if (type_ == kFloat) static_cast<float*>(memory_)[at] = value;
    if (type_ == kDouble) static_cast<double*>(memory_)[at] = value;
    if (type_ == kHalf) static_cast<_Float16*>(memory_)[at] = value;
  });
}

size_t Tensor::offset(const Index& index) const {
  size_t total = 0;
  for (int axis = 0; axis < 5; axis++) total += size_t(index[axis]) * strides_[axis];
  return total;
}

double Tensor::read(size_t at) const {
  if (type_ == kFloat) return static_cast<float*>(memory_)[at];
  if (type_ == kDouble) return static_cast<double*>(memory_)[at];
  return static_cast<_Float16*>(memory_)[at];
}
