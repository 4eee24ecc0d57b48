// The stand-in for cuDNN's pooling and its gradient.
#include <cmath>

#include "cudnn.h"

namespace {

enum Mode { kMaximum, kAverageWithPadding, kAverage, kDeterministicMaximum };

// Either kind of pooling is a weighted sum. This calls work(output, input, weight) for each term.
template <class Work>
void for_each_term(Descriptor pooling, Tensor& x, const Index& output_sizes, Work work) {
  Window window;
  Space taps{1, 1, 1};
  Mode mode;
  int nan_wins, rank;
  call_real_cudnn("cudnnGetPoolingNdDescriptor", pooling, 3, &mode, &nan_wins, &rank, taps.data(),
                  window.padding.data(), window.stride.data());
  window.end_at(rank);
  std::fill(taps.begin() + rank, taps.end(), 1);
  std::vector<Index> inputs;
  for_each_index(output_sizes, [&](const Index& output) {
    inputs.clear();
    for_each_index(taps, [&](const Space& tap) {
      if (Index input = output; window.locate(output, tap, x.sizes, input)) inputs.push_back(input);
    });
    if (mode == kAverage || mode == kAverageWithPadding) {
      size_t count = mode == kAverage ? inputs.size() : taps[0] * taps[1] * taps[2];
      for (const Index& input : inputs) work(output, input, 1.0 / count);
      return;
    }
    Index best = inputs.at(0);
    for (const Index& input : inputs) {
      if (x[input] > x[best] || std::isnan(nan_wins ? x[input] : x[best])) best = input;
    }
    work(output, best, 1.0);
  });
}

}  // namespace

STAND_IN(cudnnPoolingForward, Handle, Descriptor pooling, void* alpha, Descriptor x_shape,
         void* x_data, void* beta, Descriptor y_shape, void* y_data) {
  auto turn = take_turn();
  note_use("cuDNN pooling");
  Tensor x = Tensor::of(x_shape, x_data), y = Tensor::of(y_shape, y_data).cleared();
  for_each_term(pooling, x, y.sizes, [&](const Index& output, const Index& input, double weight) {
    y[output] += weight * x[input];
  });
  return y.store(alpha, beta);
}

STAND_IN(cudnnPoolingBackward, Handle, Descriptor pooling, void* alpha, Descriptor, void* y_data,
         Descriptor dy_shape, void* dy_data, Descriptor x_shape, void* x_data, void* beta,
         Descriptor dx_shape, void* dx_data) {
  auto turn = take_turn();
  note_use("cuDNN pooling's gradient");
  Tensor dy = Tensor::of(dy_shape, dy_data), dx = Tensor::of(dx_shape, dx_data).cleared();
  // For an average, TensorFlow passes no input.
  Tensor x = x_data ? Tensor::of(x_shape, x_data) : dx;
  for_each_term(pooling, x, dy.sizes, [&](const Index& output, const Index& input, double weight) {
    dx[input] += weight * dy[output];
  });
  return dx.store(alpha, beta);
}
