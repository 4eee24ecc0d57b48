// An op as TensorFlow's own are written. It squares a matrix with Eigen on the device's threads,
// and says which GCC and which Python.h it was compiled with.
#include <Python.h>
#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#include <numpy/arrayobject.h>

#define EIGEN_USE_THREADS
#include "tensorflow/core/framework/op.h"
#include "tensorflow/core/framework/op_kernel.h"
#include "tensorflow/core/framework/shape_inference.h"

namespace tensorflow {

class MatrixSquared : public OpKernel {
 public:
  using OpKernel::OpKernel;

  void Compute(OpKernelContext* context) override {
    const Tensor& input = context->input(0);
    OP_REQUIRES(context, input.dims() == 2 && input.dim_size(0) == input.dim_size(1),
                errors::InvalidArgument("Not square: ", input.shape().DebugString()));
    Tensor *square = nullptr, *made_by = nullptr;
    OP_REQUIRES_OK(context, context->allocate_output(0, input.shape(), &square));
    OP_REQUIRES_OK(context, context->allocate_output(1, TensorShape({4}), &made_by));
    const Eigen::array<Eigen::IndexPair<int>, 1> rows_by_columns = {{{1, 0}}};
    square->matrix<int32>().device(context->eigen_cpu_device()) =
        input.matrix<int32>().contract(input.matrix<int32>(), rows_by_columns);
    made_by->vec<int32>().setValues({__GNUC__, __GNUC_MINOR__, PY_MAJOR_VERSION, PY_MINOR_VERSION});
  }
};

REGISTER_OP("MatrixSquared")
    .Input("x: int32")
    .Output("square: int32")
    .Output("made_by: int32")
    .SetShapeFn([](shape_inference::InferenceContext* context) {
      context->set_output(0, context->input(0));
      context->set_output(1, context->Vector(4));
      return Status();
    });
REGISTER_KERNEL_BUILDER(Name("MatrixSquared").Device(DEVICE_CPU), MatrixSquared);

}  // namespace tensorflow
