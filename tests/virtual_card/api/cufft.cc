// The stand-in for cuFFT: the sum that defines the transform, for arrays with no gaps in them.
#include <numbers>
#include <numeric>
#include <vector>

#include "../machine.h"
#include "cuda10.h"

namespace {

struct Plan {
  std::vector<int> sizes;
  int batch;

  size_t count() const { return std::accumulate(sizes.begin(), sizes.end(), 1, std::multiplies()); }
  int width() const { return sizes.back(); }
  // A real array's transform is symmetric, so only this much of each of its rows is stored.
  int half_width() const { return width() / 2 + 1; }
};
auto& plans = *new std::vector<Plan>;

void transform(std::vector<Number>& values, const Plan& plan, int sign) {
  size_t step = plan.count();
  for (size_t size : plan.sizes) {
    step /= size;
    std::vector<Number> before = values, roots;
    for (size_t i = 0; i < size; i++) {
      roots.push_back(std::polar(1.0, sign * 2 * std::numbers::pi * i / size));
    }
    for (size_t place = 0; place < values.size(); place++) {
      size_t own = place / step % size, first = place - own * step;
      values[place] = 0;
      for (size_t i = 0; i < size; i++) values[place] += before[first + i * step] * roots[i * own % size];
    }
  }
}

// The place of the value whose every index is the negative of this one's.
size_t mirrored(size_t place, const Plan& plan) {
  size_t result = 0, step = plan.count();
  for (size_t size : plan.sizes) {
    step /= size;
    result += (size - place / step % size) % size * step;
  }
  return result;
}

template <class In, class Out>
int execute(cufftHandle handle, In* input, Out* output, int sign) {
  auto turn = take_turn();
  if (current_card().defect == Defect::no_fft) return 6;  // Its execution failed.
  note_use("cuFFT");
  const Plan& plan = plans.at(handle);
  size_t width = plan.width(), rows = plan.count() / width;
  size_t in_width = std::is_class_v<Out> ? width : plan.half_width();
  size_t out_width = std::is_class_v<In> ? width : plan.half_width();
  for (int left = plan.batch; left--; input += rows * in_width, output += rows * out_width) {
    auto given = [&](size_t place) { return read(input[place / width * in_width + place % width]); };
    std::vector<Number> values;
    for (size_t place = 0; place < plan.count(); place++) {
      values.push_back(place % width < in_width ? given(place) : conj(given(mirrored(place, plan))));
    }
    transform(values, plan, sign);
    for (size_t i = 0; i < rows * out_width; i++) {
      write(output[i], values[i / out_width * width + i % out_width]);
    }
  }
  return 0;
}

int make_plan(cufftHandle handle, std::vector<int> sizes, int batch, size_t* work_bytes) {
  auto turn = take_turn();
  plans.at(handle) = {sizes, batch};
  return *work_bytes = 0;
}

}  // namespace

AS_DECLARED(cufftCreate, cufftHandle* handle) {
  auto turn = take_turn();
  *handle = plans.size();
  plans.emplace_back();
  return 0;
}

DOES_NOTHING(cufftSetAutoAllocation)
DOES_NOTHING(cufftSetWorkArea)
DOES_NOTHING(cufftSetStream)
DOES_NOTHING(cufftDestroy)

AS_DECLARED(cufftMakePlan1d, cufftHandle plan, int x, cufftType, int batch, size_t* bytes) {
  return make_plan(plan, {x}, batch, bytes);
}

AS_DECLARED(cufftMakePlanMany, cufftHandle plan, int rank, int* sizes, int*, int in_step, int, int*,
            int out_step, int, cufftType, int batch, size_t* bytes) {
  if (in_step != 1 || out_step != 1) return 16;  // Not supported.
  return make_plan(plan, {sizes, sizes + rank}, batch, bytes);
}

#define TRANSFORMS(Real, Complex, r, c)                                                     \
  AS_DECLARED(cufftExec##c##2##c, cufftHandle plan, Complex* in, Complex* out, int sign) {  \
    return execute(plan, in, out, sign);                                                    \
  }                                                                                         \
  AS_DECLARED(cufftExec##r##2##c, cufftHandle plan, Real* in, Complex* out) {               \
    return execute(plan, in, out, -1);                                                      \
  }                                                                                         \
  AS_DECLARED(cufftExec##c##2##r, cufftHandle plan, Complex* in, Real* out) {               \
    return execute(plan, in, out, +1);                                                      \
  }

TRANSFORMS(float, cuComplex, R, C)
TRANSFORMS(double, cuDoubleComplex, D, Z)
