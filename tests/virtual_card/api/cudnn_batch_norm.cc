// The stand-in for cuDNN's batch norm, with one mean and one variance for each channel.
#include <cmath>

#include "cudnn.h"

namespace {

using PerChannel = std::vector<double>;
constexpr int kPerActivation = 0;

template <class Term>
PerChannel average(const Tensor& like, Term term) {
  PerChannel sums(like.sizes[1]);
  for_each_index(like.sizes, [&](const Index& index) { sums[index[1]] += term(index); });
  for (double& sum : sums) sum /= like.values.size() / sums.size();
  return sums;
}

struct Statistics {
  PerChannel mean, variance;
  double epsilon;

  static Statistics of(Tensor& x, double epsilon) {
    PerChannel mean = average(x, [&](const Index& i) { return x[i]; });
    auto square = [&](const Index& i) { return std::pow(x[i] - mean[i[1]], 2); };
    return {mean, average(x, square), epsilon};
  }

  double inverse_deviation(int channel) const { return 1 / std::sqrt(variance[channel] + epsilon); }

  double normalised(Tensor& x, const Index& i) const {
    return (x[i] - mean[i[1]]) * inverse_deviation(i[1]);
  }

  void apply(Tensor& x, const Tensor& scale, const Tensor& offset, Tensor& y) const {
    for_each_index(x.sizes, [&](const Index& i) {
      y[i] = scale.values[i[1]] * normalised(x, i) + offset.values[i[1]];
    });
  }
};

// Sets each channel to formula(channel, its present value), unless the caller wants no such output.
template <class Formula>
void update(Descriptor shape, void* data, Formula formula) {
  if (!data) return;
  Tensor tensor = Tensor::of(shape, data);
  for (size_t c = 0; c < tensor.values.size(); c++) tensor.values[c] = formula(c, tensor.values[c]);
  tensor.store();
}

}  // namespace

STAND_IN(cudnnBatchNormalizationForwardInference, Handle, int mode, void* alpha, void* beta,
         Descriptor x_shape, void* x_data, Descriptor y_shape, void* y_data, Descriptor channels,
         void* scale, void* offset, void* mean, void* variance, double epsilon) {
  if (mode == kPerActivation) return kNotSupported;
  auto turn = take_turn();
  note_use("cuDNN batch norm");
  Tensor x = Tensor::of(x_shape, x_data), y = Tensor::of(y_shape, y_data);
  Statistics given{Tensor::of(channels, mean).values, Tensor::of(channels, variance).values,
                   epsilon};
  given.apply(x, Tensor::of(channels, scale), Tensor::of(channels, offset), y);
  return y.store(alpha, beta);
}

STAND_IN(cudnnBatchNormalizationForwardTraining, Handle, int mode, void* alpha, void* beta,
         Descriptor x_shape, void* x_data, Descriptor y_shape, void* y_data, Descriptor channels,
         void* scale, void* offset, double weight_of_new, void* running_mean,
         void* running_variance, double epsilon, void* saved_mean, void* saved_inverse_deviation) {
  if (mode == kPerActivation) return kNotSupported;
  auto turn = take_turn();
  note_use("cuDNN batch norm");
  Tensor x = Tensor::of(x_shape, x_data), y = Tensor::of(y_shape, y_data);
  Statistics batch = Statistics::of(x, epsilon);
  batch.apply(x, Tensor::of(channels, scale), Tensor::of(channels, offset), y);

  double count = x.values.size() / x.sizes[1];
  auto mixed = [&](double old, double now) { return old + weight_of_new * (now - old); };
  update(channels, running_mean, [&](int c, double old) { return mixed(old, batch.mean[c]); });
  update(channels, running_variance, [&](int c, double old) {
    return mixed(old, batch.variance[c] * count / std::max(1.0, count - 1));
  });
  update(channels, saved_mean, [&](int c, double) { return batch.mean[c]; });
  update(channels, saved_inverse_deviation,
         [&](int c, double) { return batch.inverse_deviation(c); });
  return y.store(alpha, beta);
}

STAND_IN(cudnnBatchNormalizationBackward, Handle, int mode, void* alpha, void* beta,
         void* channels_alpha, void* channels_beta, Descriptor x_shape, void* x_data,
         Descriptor dy_shape, void* dy_data, Descriptor dx_shape, void* dx_data,
         Descriptor channels, void* scale_data, void* dscale_data, void* doffset_data,
         double epsilon) {
  if (mode == kPerActivation) return kNotSupported;
  auto turn = take_turn();
  note_use("cuDNN batch norm's gradient");
  Tensor x = Tensor::of(x_shape, x_data), scale = Tensor::of(channels, scale_data);
  Tensor dy = Tensor::of(dy_shape, dy_data), dx = Tensor::of(dx_shape, dx_data);
  Statistics batch = Statistics::of(x, epsilon);
  PerChannel slope = average(x, [&](const Index& i) { return dy[i]; });
  PerChannel tilt = average(x, [&](const Index& i) { return dy[i] * batch.normalised(x, i); });
  for_each_index(x.sizes, [&](const Index& i) {
    int c = i[1];
    double own = dy[i] - slope[c] - tilt[c] * batch.normalised(x, i);
    dx[i] = scale.values[c] * batch.inverse_deviation(c) * own;
  });

  double count = x.values.size() / x.sizes[1];
  Tensor dscale = Tensor::of(channels, dscale_data), doffset = Tensor::of(channels, doffset_data);
  for (int c = 0; c < x.sizes[1]; c++) {
    dscale.values[c] = count * tilt[c];
    doffset.values[c] = count * slope[c];
  }
  dscale.store(channels_alpha, channels_beta);
  doffset.store(channels_alpha, channels_beta);
  return dx.store(alpha, beta);
}

// ---- The later forms, which can also add a tensor or apply an activation. These do neither.

STAND_IN(cudnnBatchNormalizationForwardTrainingEx, Handle handle, int mode, int extras, void* alpha,
         void* beta, Descriptor x_shape, void* x, Descriptor, void* z, Descriptor y_shape, void* y,
         Descriptor channels, void* scale, void* offset, double weight_of_new, void* running_mean,
         void* running_variance, double epsilon, void* saved_mean, void* saved_inverse_deviation) {
  if (extras) return kNotSupported;
  return stand_in_cudnnBatchNormalizationForwardTraining(
      handle, mode, alpha, beta, x_shape, x, y_shape, y, channels, scale, offset, weight_of_new,
      running_mean, running_variance, epsilon, saved_mean, saved_inverse_deviation);
}

STAND_IN(cudnnBatchNormalizationBackwardEx, Handle handle, int mode, int extras, void* alpha,
         void* beta, void* channels_alpha, void* channels_beta, Descriptor x_shape, void* x,
         Descriptor, void* y, Descriptor dy_shape, void* dy, Descriptor, void* dz,
         Descriptor dx_shape, void* dx, Descriptor channels, void* scale, void* offset,
         void* dscale, void* doffset, double epsilon) {
  if (extras) return kNotSupported;
  return stand_in_cudnnBatchNormalizationBackward(handle, mode, alpha, beta, channels_alpha,
                                                  channels_beta, x_shape, x, dy_shape, dy, dx_shape,
                                                  dx, channels, scale, dscale, doffset, epsilon);
}

STAND_IN(cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize, Handle, int, int, Descriptor,
         Descriptor, Descriptor, Descriptor, Descriptor, size_t* bytes) {
  return *bytes = 0;
}

STAND_IN(cudnnGetBatchNormalizationBackwardExWorkspaceSize, Handle, int, int, Descriptor,
         Descriptor, Descriptor, Descriptor, Descriptor, Descriptor, Descriptor, size_t* bytes) {
  return *bytes = 0;
}

STAND_IN(cudnnGetBatchNormalizationTrainingExReserveSpaceSize, Handle, int, int, Descriptor,
         Descriptor, size_t* bytes) {
  return *bytes = 0;
}
