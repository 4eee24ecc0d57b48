// The stand-in for cuDNN's recurrent layers, as far as Keras's LSTM uses them: one layer, one
// direction, float32, and sequences of equal length.
#include <algorithm>
#include <cmath>
#include <map>

#include "cudnn.h"

namespace {

enum Gate { kInput, kForget, kCandidate, kOutput, kGates };
constexpr int kLstm = 2, kTwoBiases = 2;

auto& units_of = *new std::map<Descriptor, int>;
// Only cuDNN 8 is told these when a layer is described.
auto& inputs_of = *new std::map<Descriptor, int>;

double sigmoid(double value) { return 1 / (1 + std::exp(-value)); }

// The sizes of one call, and where things lie in its arrays.
struct Layer {
  int units, batch, inputs;

  Layer(int units, int inputs) : units(units), batch(0), inputs(inputs) {}

  Layer(Descriptor layer, Descriptor x_shape) : units(units_of.at(layer)) {
    int type, rank, sizes[3], strides[3];
    call_real_cudnn("cudnnGetTensorNdDescriptor", x_shape, 3, &type, &rank, sizes, strides);
    batch = sizes[0];
    inputs = sizes[1];
  }

  // The weights are eight matrices and then eight biases: four gates for x, then four for h.
  int rows() const { return kGates * units; }
  int x_weights(int row) const { return row * inputs; }
  int h_weights(int row) const { return rows() * inputs + row * units; }
  int bias(int row) const { return rows() * (inputs + units) + row; }
  int weight_count() const { return bias(2 * rows()); }

  // For each step and sample, the reserve space holds the gates and then the cell.
  int kept_count() const { return rows() + units; }
  float* kept(float* reserve, int step, int sample) const {
    return reserve + (step * batch + sample) * kept_count();
  }

  // A sample's part of an array with one row of `width` values for each step and sample.
  float* row(float* array, int width, int step, int sample) const {
    return array + (step * batch + sample) * width;
  }

  float* h_before(float* first_h, float* y, int step, int sample) const {
    return step ? row(y, units, step - 1, sample) : row(first_h, units, 0, sample);
  }

  float* cell_before(float* first_cell, float* reserve, int step, int sample) const {
    return step ? kept(reserve, step - 1, sample) + rows() : row(first_cell, units, 0, sample);
  }
};

// Describes a part of the weights as a filter of that many values.
int point_at(Descriptor filter, void** place, float* start, int count) {
  int sizes[] = {count, 1, 1};
  call_real_cudnn("cudnnSetFilterNdDescriptor", filter, 0, 0, 3, +sizes);
  *place = start;
  return 0;
}

}  // namespace

// ---- Setting a layer up

STAND_IN(cudnnDropoutGetStatesSize, Handle, size_t* bytes) { return *bytes = 0; }

STAND_IN(cudnnSetDropoutDescriptor, Descriptor, Handle, float rate) {
  return rate ? kNotSupported : 0;
}

STAND_IN(cudnnSetRNNDescriptor_v6, Handle, Descriptor layer, int units, int layers, Descriptor,
         int skips_input, int is_bidirectional, int mode, int algorithm, int type) {
  if (layers != 1 || skips_input || is_bidirectional || mode != kLstm || type) return kNotSupported;
  auto turn = take_turn();
  units_of[layer] = units;
  return 0;
}

STAND_IN(cudnnSetRNNDescriptor_v8, Descriptor layer, int algorithm, int mode, int biases,
         int is_bidirectional, int skips_input, int type, int, int, int inputs, int units,
         int projected, int layers) {
  if (biases != kTwoBiases || projected != units) return kNotSupported;
  auto turn = take_turn();
  inputs_of[layer] = inputs;
  return stand_in_cudnnSetRNNDescriptor_v6(nullptr, layer, units, layers, nullptr, skips_input,
                                           is_bidirectional, mode, algorithm, type);
}

DOES_NOTHING(cudnnSetRNNMatrixMathType)
DOES_NOTHING(cudnnSetRNNPaddingMode)

STAND_IN(cudnnGetRNNProjectionLayers, Handle, Descriptor layer, int* size, int*) {
  auto turn = take_turn();
  *size = units_of.at(layer);
  return 0;
}

STAND_IN(cudnnGetRNNDescriptor, Handle, Descriptor layer, int* units) {
  auto turn = take_turn();
  *units = units_of.at(layer);
  return 0;
}

STAND_IN(cudnnGetRNNDescriptor_v6, Handle handle, Descriptor layer, int* units) {
  return stand_in_cudnnGetRNNDescriptor(handle, layer, units);
}

STAND_IN(cudnnGetRNNWeightSpaceSize, Handle, Descriptor layer, size_t* bytes) {
  auto turn = take_turn();
  *bytes = Layer(units_of.at(layer), inputs_of.at(layer)).weight_count() * sizeof(float);
  return 0;
}

STAND_IN(cudnnGetRNNParamsSize, Handle, Descriptor layer, Descriptor x_shape, size_t* bytes) {
  auto turn = take_turn();
  *bytes = Layer(layer, x_shape).weight_count() * sizeof(float);
  return 0;
}

STAND_IN(cudnnGetRNNLinLayerMatrixParams, Handle, Descriptor descriptor, int, Descriptor x_shape,
         Descriptor, float* w, int number, Descriptor filter, void** place) {
  auto turn = take_turn();
  Layer layer(descriptor, x_shape);
  int row = number % kGates * layer.units;
  if (number < kGates) {
    return point_at(filter, place, w + layer.x_weights(row), layer.units * layer.inputs);
  }
  return point_at(filter, place, w + layer.h_weights(row), layer.units * layer.units);
}

STAND_IN(cudnnGetRNNLinLayerBiasParams, Handle, Descriptor descriptor, int, Descriptor x_shape,
         Descriptor, float* w, int number, Descriptor filter, void** place) {
  auto turn = take_turn();
  Layer layer(descriptor, x_shape);
  return point_at(filter, place, w + layer.bias(number * layer.units), layer.units);
}

STAND_IN(cudnnGetRNNTrainingReserveSize, Handle, Descriptor descriptor, int steps,
         Descriptor* x_shapes, size_t* bytes) {
  auto turn = take_turn();
  Layer layer(descriptor, x_shapes[0]);
  *bytes = steps * layer.batch * layer.kept_count() * sizeof(float);
  return 0;
}

STAND_IN(cudnnGetRNNWorkspaceSize, Handle, Descriptor, int, Descriptor*, size_t* bytes) {
  return *bytes = 0;
}

// ---- Running it

STAND_IN(cudnnRNNForwardTraining, Handle, Descriptor descriptor, int steps, Descriptor* x_shapes,
         float* x, Descriptor, float* first_h, Descriptor, float* first_cell, Descriptor, float* w,
         Descriptor*, float* y, Descriptor, float* last_h, Descriptor, float* last_cell,
         void* workspace, size_t, float* reserve) {
  auto turn = take_turn();
  note_use("cuDNN LSTM");
  Layer layer(descriptor, x_shapes[0]);
  int units = layer.units;
  for_each_index(std::array{steps, layer.batch}, [&](auto index) {
    auto [step, sample] = index;
    float* input = layer.row(x, layer.inputs, step, sample);
    float* old_h = layer.h_before(first_h, y, step, sample);
    float* old_cell = layer.cell_before(first_cell, reserve, step, sample);
    float *gates = layer.kept(reserve, step, sample), *cell = gates + layer.rows();
    for (int row = 0; row < layer.rows(); row++) {
      double sum = w[layer.bias(row)] + w[layer.bias(layer.rows() + row)];
      for (int i = 0; i < layer.inputs; i++) sum += w[layer.x_weights(row) + i] * input[i];
      for (int i = 0; i < units; i++) sum += w[layer.h_weights(row) + i] * old_h[i];
      gates[row] = row / units == kCandidate ? std::tanh(sum) : sigmoid(sum);
    }
    float* h = layer.row(y, units, step, sample);
    for (int unit = 0; unit < units; unit++) {
      auto gate = [&](Gate which) { return gates[which * units + unit]; };
      cell[unit] = gate(kForget) * old_cell[unit] + gate(kInput) * gate(kCandidate);
      h[unit] = gate(kOutput) * std::tanh(cell[unit]);
    }
    if (step == steps - 1) {
      std::copy_n(h, units, layer.row(last_h, units, 0, sample));
      std::copy_n(cell, units, layer.row(last_cell, units, 0, sample));
    }
  });
  return 0;
}

// It leaves the slope of each gate's sum in the place of that gate, for the next function.
STAND_IN(cudnnRNNBackwardData, Handle, Descriptor descriptor, int steps, Descriptor*, float* y,
         Descriptor*, float* dy, Descriptor, float* last_dh, Descriptor, float* last_dcell,
         Descriptor, float* w, Descriptor, float* first_h, Descriptor, float* first_cell,
         Descriptor* x_shapes, float* dx, Descriptor, float* all_dh, Descriptor, float* all_dcell,
         void* workspace, size_t, float* reserve) {
  auto turn = take_turn();
  note_use("cuDNN LSTM's input gradient");
  Layer layer(descriptor, x_shapes[0]);
  int units = layer.units;
  std::copy_n(last_dh, layer.batch * units, all_dh);
  std::copy_n(last_dcell, layer.batch * units, all_dcell);
  for_each_index(std::array{steps, layer.batch}, [&](auto index) {
    int step = steps - 1 - index[0], sample = index[1];
    float *dh = all_dh + sample * units, *dcell = all_dcell + sample * units;
    float* old_cell = layer.cell_before(first_cell, reserve, step, sample);
    float *gates = layer.kept(reserve, step, sample), *cell = gates + layer.rows();
    for (int unit = 0; unit < units; unit++) {
      auto gate = [&](Gate which) -> float& { return gates[which * units + unit]; };
      double in = gate(kInput), forget = gate(kForget), candidate = gate(kCandidate);
      double out = gate(kOutput), squashed = std::tanh(cell[unit]);
      double h_slope = dh[unit] + layer.row(dy, units, step, sample)[unit];
      double cell_slope = dcell[unit] + h_slope * out * (1 - squashed * squashed);
      gate(kInput) = cell_slope * candidate * in * (1 - in);
      gate(kForget) = cell_slope * old_cell[unit] * forget * (1 - forget);
      gate(kCandidate) = cell_slope * in * (1 - candidate * candidate);
      gate(kOutput) = h_slope * squashed * out * (1 - out);
      dcell[unit] = cell_slope * forget;
    }
    float* dinput = layer.row(dx, layer.inputs, step, sample);
    std::fill_n(dinput, layer.inputs, 0);
    std::fill_n(dh, units, 0);
    for (int row = 0; row < layer.rows(); row++) {
      for (int i = 0; i < layer.inputs; i++) dinput[i] += gates[row] * w[layer.x_weights(row) + i];
      for (int i = 0; i < units; i++) dh[i] += gates[row] * w[layer.h_weights(row) + i];
    }
  });
  return 0;
}

// It adds to what `dw` holds.
STAND_IN(cudnnRNNBackwardWeights, Handle, Descriptor descriptor, int steps, Descriptor* x_shapes,
         float* x, Descriptor, float* first_h, Descriptor*, float* y, void* workspace, size_t,
         Descriptor, float* dw, float* reserve) {
  auto turn = take_turn();
  note_use("cuDNN LSTM's weight gradient");
  Layer layer(descriptor, x_shapes[0]);
  for_each_index(std::array{steps, layer.batch}, [&](auto index) {
    auto [step, sample] = index;
    float* input = layer.row(x, layer.inputs, step, sample);
    float* old_h = layer.h_before(first_h, y, step, sample);
    float* slopes = layer.kept(reserve, step, sample);
    for (int row = 0; row < layer.rows(); row++) {
      for (int i = 0; i < layer.inputs; i++) dw[layer.x_weights(row) + i] += slopes[row] * input[i];
      for (int i = 0; i < layer.units; i++) dw[layer.h_weights(row) + i] += slopes[row] * old_h[i];
      dw[layer.bias(row)] += slopes[row];
      dw[layer.bias(layer.rows() + row)] += slopes[row];
    }
  });
  return 0;
}
