#include "nn/optimizer.h"

#include "autodiff/tape.h"
#include "base/threads.h"
#include "kernel/copy.h"

double gradient_squares(const Tensor *parameter) {
  const Tensor *grad = node_of(parameter) ? node_of(parameter)->grad : NULL;
  return grad ? KERNELS(optimizer_kernels, grad->dtype)->squares(grad->data, tensor_count(grad)) : 0;
}

static bool check_state(const Tensor *state, const Tensor *parameter) {
  return (state->dtype == parameter->dtype && shape_equal(&state->shape, &parameter->shape) &&
          tensor_is_dense(state)) ||
         FAIL("the optimiser's state does not suit a parameter of shape %s", SHAPE_TEXT(parameter->shape));
}

bool optimizer_step(Tensor *parameter, Tensor *means, Tensor *squares, const StepSettings *settings) {
  const Node *node = node_of(parameter);
  if (!check_state(means, parameter) || (squares && !check_state(squares, parameter))) return false;
  Tensor *dense = kernel_dense(parameter, parameter->dtype);
  bool recording = tape_set_recording(false), writable = dense && tape_begin_write(parameter, NULL);
  tape_set_recording(recording);
  if (!writable) return false;
  StepJob job = {*settings, dense->data, means->data, squares ? squares->data : NULL, node->grad->data};
  parallel_for(tensor_count(dense), 2, KERNELS(optimizer_kernels, dense->dtype)->step, &job);
  return (dense == parameter || kernel_copy(parameter, dense)) && tape_set_grad(parameter, NULL);
}
