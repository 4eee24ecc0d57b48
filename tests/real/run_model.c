// Runs a TF Lite model of one input and one output on 0, 1, 2 and so on, and prints the output.
#include <stdio.h>

#include "tensorflow/lite/c/c_api.h"

int main(int argc, char** argv) {
  TfLiteModel* model = argc == 2 ? TfLiteModelCreateFromFile(argv[1]) : NULL;
  TfLiteInterpreter* interpreter = model ? TfLiteInterpreterCreate(model, NULL) : NULL;
  if (!interpreter || TfLiteInterpreterAllocateTensors(interpreter) != kTfLiteOk) return 1;
  TfLiteTensor* input = TfLiteInterpreterGetInputTensor(interpreter, 0);
  for (size_t i = 0; i < TfLiteTensorByteSize(input) / sizeof(float); ++i) {
    ((float*)TfLiteTensorData(input))[i] = i;
  }
  if (TfLiteInterpreterInvoke(interpreter) != kTfLiteOk) return 1;
  const TfLiteTensor* output = TfLiteInterpreterGetOutputTensor(interpreter, 0);
  printf("%s", TfLiteVersion());
  for (size_t i = 0; i < TfLiteTensorByteSize(output) / sizeof(float); ++i) {
    printf(" %g", ((const float*)TfLiteTensorData(output))[i]);
  }
  return 0;
}
