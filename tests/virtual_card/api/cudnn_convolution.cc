// The stand-in for cuDNN's convolution and its two gradients.
#include "cudnn.h"

namespace {

// TensorFlow times each algorithm that is on offer, so only one is.
constexpr int kOnlyAlgorithm = 1;
constexpr int kCrossCorrelation = 1;
constexpr int kRelu = 1, kIdentity = 5;

// Calls work(x, w, y) with the three values of every product in y = sum of x * w.
template <class Work>
void for_each_product(Descriptor convolution, Tensor& x, Tensor& w, Tensor& y, Work work) {
  Window window;
  int rank, mode, type;
  call_real_cudnn("cudnnGetConvolutionNdDescriptor", convolution, 3, &rank, window.padding.data(),
                  window.stride.data(), window.dilation.data(), &mode, &type);
  window.end_at(rank);
  if (mode != kCrossCorrelation) fault("there is no stand-in for a flipped convolution");
  int inputs_in_group = w.sizes[1], outputs_in_group = y.sizes[1] / (x.sizes[1] / w.sizes[1]);
  for_each_index(y.sizes, [&](const Index& output) {
    double& result = y[output];
    int first_input = output[1] / outputs_in_group * inputs_in_group;
    for_each_index(w.space(), [&](const Space& tap) {
      Index input = output;
      if (!window.locate(output, tap, x.sizes, input)) return;
      for (int channel = 0; channel < inputs_in_group; channel++) {
        input[1] = first_input + channel;
        work(x[input], w[{output[1], channel, tap[0], tap[1], tap[2]}], result);
      }
    });
  });
}

}  // namespace

// Each of the three has a function that suggests an algorithm, and one that sizes its workspace.
#define PLANNING(Kind)                                                                           \
  STAND_IN(cudnnGetConvolution##Kind##Algorithm, Handle, Descriptor, Descriptor, Descriptor,     \
           Descriptor, int preference, size_t most_bytes, int* algorithm) {                      \
    *algorithm = kOnlyAlgorithm;                                                                 \
    return 0;                                                                                    \
  }                                                                                              \
  STAND_IN(cudnnGetConvolution##Kind##WorkspaceSize, Handle, Descriptor, Descriptor, Descriptor, \
           Descriptor, int algorithm, size_t* bytes) {                                           \
    *bytes = 0;                                                                                  \
    return algorithm == kOnlyAlgorithm ? 0 : kNotSupported;                                      \
  }

PLANNING(Forward)
PLANNING(BackwardData)
PLANNING(BackwardFilter)

STAND_IN(cudnnConvolutionForward, Handle, void* alpha, Descriptor x_shape, void* x_data,
         Descriptor w_shape, void* w_data, Descriptor convolution, int algorithm, void* workspace,
         size_t, void* beta, Descriptor y_shape, void* y_data) {
  auto turn = take_turn();
  note_use("cuDNN convolution");
  Tensor x = Tensor::of(x_shape, x_data), w = Tensor::of_filter(w_shape, w_data);
  Tensor y = Tensor::of(y_shape, y_data).cleared();
  for_each_product(convolution, x, w, y, [](double x, double w, double& y) { y += x * w; });
  return y.store(alpha, beta);
}

STAND_IN(cudnnConvolutionBackwardData, Handle, void* alpha, Descriptor w_shape, void* w_data,
         Descriptor y_shape, void* dy_data, Descriptor convolution, int algorithm, void* workspace,
         size_t, void* beta, Descriptor x_shape, void* dx_data) {
  auto turn = take_turn();
  note_use("cuDNN convolution's input gradient");
  Tensor w = Tensor::of_filter(w_shape, w_data), dy = Tensor::of(y_shape, dy_data);
  Tensor dx = Tensor::of(x_shape, dx_data).cleared();
  for_each_product(convolution, dx, w, dy, [](double& dx, double w, double dy) { dx += w * dy; });
  return dx.store(alpha, beta);
}

STAND_IN(cudnnConvolutionBackwardFilter, Handle, void* alpha, Descriptor x_shape, void* x_data,
         Descriptor y_shape, void* dy_data, Descriptor convolution, int algorithm, void* workspace,
         size_t, void* beta, Descriptor w_shape, void* dw_data) {
  auto turn = take_turn();
  note_use("cuDNN convolution's filter gradient");
  Tensor x = Tensor::of(x_shape, x_data), dy = Tensor::of(y_shape, dy_data);
  Tensor dw = Tensor::of_filter(w_shape, dw_data).cleared();
  for_each_product(convolution, x, dw, dy, [](double x, double& dw, double dy) { dw += x * dy; });
  return dw.store(alpha, beta);
}

// y = activation(alpha * (x convolved with w) + z_factor * z + bias), with no z.
STAND_IN(cudnnConvolutionBiasActivationForward, Handle, float* alpha, Descriptor x_shape,
         void* x_data, Descriptor w_shape, void* w_data, Descriptor convolution, int algorithm,
         void* workspace, size_t, float* z_factor, Descriptor, void* z, Descriptor bias_shape,
         void* bias_data, Descriptor activation, Descriptor y_shape, void* y_data) {
  int mode, nan_wins;
  double limit;
  call_real_cudnn("cudnnGetActivationDescriptor", activation, &mode, &nan_wins, &limit);
  if (*alpha != 1 || *z_factor || (mode != kRelu && mode != kIdentity)) return kNotSupported;
  auto turn = take_turn();
  note_use("cuDNN convolution with its activation");
  Tensor x = Tensor::of(x_shape, x_data), w = Tensor::of_filter(w_shape, w_data);
  Tensor y = Tensor::of(y_shape, y_data).cleared(), bias = Tensor::of(bias_shape, bias_data);
  for_each_product(convolution, x, w, y, [](double x, double w, double& y) { y += x * w; });
  for_each_index(y.sizes, [&](const Index& index) {
    y[index] += bias.values[index[1]];
    if (mode == kRelu && y[index] < 0) y[index] = 0;
  });
  return y.store();
}
