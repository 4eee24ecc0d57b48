/* For a TensorFlow that links NCCL, which has no code for 3.0. All else in it is refused. */
const char *ncclGetErrorString(int status) { return "NCCL has no code for a 3.0 card"; }
