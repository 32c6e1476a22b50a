#include "autodiff/backward.h"

#include <stdlib.h>
#include <string.h>

#include "autodiff/ops.h"
#include "base/memory.h"
#include "kernel/copy.h"

typedef struct {
  Node *node;
  Tensor *grad;
  int64_t *inputs;  // the step of each input, or -1 where no gradient is wanted
  bool needed, is_target;
} Step;

typedef struct {
  int64_t step;  // -1 if the root does not depend on the target
  Shape shape;
  DType dtype;
} Target;

struct Pass {
  bool keep, record, fills_leaves, waiting, done;
  int64_t count, current;
  int next_input;  // of the current step
  Step *steps;     // each after all steps that use its result
  int64_t *links;
  Target *targets;
  int target_count;
};

static const Op EXTERNAL = {.name = "a user-defined operation", .keeps = KEEP_INPUTS | KEEP_OUTPUT};

Tensor *record_external(Tensor *result, Tensor *const *inputs, int count, Tensor *ticket) {
  // A copy, since the caller's tensor may be one of the inputs.
  return tape_record(&(Call){.op = &EXTERNAL, .count = count, .in = inputs, .extra = ticket},
                     kernel_clone(result, result->dtype));
}

void pass_free(Pass *pass) {
  if (!pass) return;
  for (int64_t i = 0; i < pass->count; i++) {
    tensor_release(pass->steps[i].grad);
    origin_release(&pass->steps[i].node->origin);
  }
  memory_free(pass->steps);
  memory_free(pass->links);
  memory_free(pass->targets);
  memory_free(pass);
}

static int later_first(const void *a, const void *b) {
  return ((const Step *)a)->node->sequence < ((const Step *)b)->node->sequence ? 1 : -1;
}

static bool add_step(Pass *pass, Node *node, uint64_t visit) {
  if (!node || node->visit == visit) return true;
  if (pass->count == 0 || (pass->count >= 64 && (pass->count & (pass->count - 1)) == 0)) {
    Step *steps = memory_alloc((size_t)(pass->count ? 2 * pass->count : 64) * sizeof *steps);
    if (!steps) return false;
    if (pass->count) memcpy(steps, pass->steps, (size_t)pass->count * sizeof *steps);
    memory_free(pass->steps);
    pass->steps = steps;
  }
  node->visit = visit;
  node->origin.references++;
  pass->steps[pass->count++] = (Step){.node = node};
  return true;
}

static bool fail_released(const Node *node) {
  return FAIL(
      "the graph behind %s was freed by an earlier backward pass; compute it again, or pass keep = true to "
      "that pass",
      node->op->name);
}

static bool plan(Pass *pass, const PassRequest *request) {
  static _Thread_local uint64_t visit;
  size_t link_count = 0;
  if (!add_step(pass, node_of(request->root), ++visit)) return false;
  for (int64_t i = 0; i < pass->count; i++) {
    Node *node = pass->steps[i].node;
    link_count += (size_t)node->count;
    for (int input = 0; input < node->count; input++)
      if (!add_step(pass, node->edges[input].node, visit)) return false;
  }
  pass->links = memory_alloc(link_count * sizeof *pass->links);
  pass->targets = memory_alloc((size_t)request->target_count * sizeof *pass->targets);
  if (!pass->steps || !pass->links || !pass->targets) return false;
  qsort(pass->steps, (size_t)pass->count, sizeof *pass->steps, later_first);
  for (int64_t i = 0; i < pass->count; i++) pass->steps[i].node->place = i;

  uint64_t oldest_target = request->targets ? UINT64_MAX : 0;
  for (int i = 0; request->targets && i < request->target_count; i++) {
    const Tensor *target = request->targets[i];
    const Node *node = node_of(target);
    if (!node) return FAIL("input %d needs no gradient; make it with grad = true", i + 1);
    pass->targets[i] = (Target){node->visit == visit ? node->place : -1, target->shape, target->dtype};
    if (node->visit == visit) pass->steps[node->place].is_target = true;
    if (node->sequence < oldest_target) oldest_target = node->sequence;
  }
  int64_t *links = pass->links;
  for (int64_t i = pass->count - 1; i >= 0; i--) {
    Step *step = &pass->steps[i];
    if (step->node->released && step->node->sequence > oldest_target) return fail_released(step->node);
    step->is_target |= pass->fills_leaves && !step->node->op;
    step->inputs = links;
    for (int input = 0; input < step->node->count; input++) {
      const Node *source = step->node->edges[input].node;
      bool wanted = source && (pass->steps[source->place].needed || pass->steps[source->place].is_target);
      *links++ = wanted ? source->place : -1;
      step->needed |= wanted;
    }
  }
  return true;
}

static Tensor *seed_of(const PassRequest *request) {
  const Tensor *root = request->root;
  if (!root->origin)
    return FAIL_NULL(
        "this value does not depend on any tensor made with grad = true, or was computed under "
        "weft.no_grad");
  if (!tape_check_unchanged(root)) return NULL;
  if (!request->seed && tensor_count(root) != 1)
    return FAIL_NULL("expected a single value, got shape %s; take its sum() or mean(), or give a seed",
                     SHAPE_TEXT(root->shape));
  return op_expand(op_cast(request->seed ? request->seed : tensor_number(1), root->dtype), root->shape);
}

Pass *pass_begin(const PassRequest *request) {
  bool recording = tape_set_recording(request->record);
  Tensor *seed = seed_of(request);
  tape_set_recording(recording);
  Pass *pass = seed ? memory_alloc(sizeof *pass) : NULL;
  if (!pass) return NULL;
  *pass = (Pass){.keep = request->keep || request->record,
                 .record = request->record,
                 .fills_leaves = !request->targets,
                 .target_count = request->target_count};
  if (!plan(pass, request)) {
    pass_free(pass);
    return NULL;
  }
  pass->steps[0].grad = tensor_retain(seed);
  return pass;
}

static bool is_private(const Tensor *tensor) {
  return tensor->references == 1 && tensor->storage->references == 1 && !tensor->storage->exposed && !tensor->origin &&
         tensor_is_dense(tensor);
}

static bool replace_grad(Step *step, Tensor *grad) {
  if (!grad) return false;
  tensor_retain(grad);
  tensor_release(step->grad);
  step->grad = grad;
  return true;
}

// Adds a gradient to the current step's input, and moves on to the next input.
static bool deliver(Pass *pass, Tensor *grad) {
  const Step *step = &pass->steps[pass->current];
  Step *source = &pass->steps[step->inputs[pass->next_input]];
  grad = op_cast(op_sum_to(grad, step->node->shapes[pass->next_input]), step->node->edges[pass->next_input].dtype);
  if (!grad) return false;
  if (source->grad && !pass->record && is_private(source->grad)) {
    kernel_accumulate(source->grad, grad);
    return true;
  }
  return replace_grad(source, source->grad ? op_add(source->grad, grad) : grad);
}

static bool check_kept(const Node *node, const Kept *kept) {
  return !kept->tensor || kept->tensor->storage->version == kept->version ||
         FAIL("a tensor of shape %s was changed in place after %s used it, so the gradient would be wrong",
              SHAPE_TEXT(kept->tensor->shape), node->op->name);
}

static bool describe_step(const Step *step, Backward *b) {
  Node *node = step->node;
  if (node->released) return fail_released(node);
  *b = (Backward){.op = node->op,
                  .count = node->count,
                  .grad = step->grad,
                  .extra = node->extra,
                  .in = scratch_alloc(node->count, sizeof(Tensor *)),
                  .shape = node->shapes,
                  .arg = node->arg};
  if (!b->in || !check_kept(node, &node->out)) return false;
  for (int i = 0; i < node->count; i++) {
    if (!check_kept(node, &node->edges[i].kept)) return false;
    b->in[i] = node->edges[i].kept.tensor;
  }
  if (!node->out.tensor) return true;
  b->out = tensor_alias(node->out.tensor);
  if (b->out && tape_is_recording()) {
    b->out->origin = &node->origin;
    node->origin.references++;
  }
  return b->out != NULL;
}

static void finish_step(Pass *pass) {
  Step *step = &pass->steps[pass->current++];
  pass->next_input = 0;
  // A view holds no values, so one that was taken before a loop serves every pass.
  if (step->needed && !pass->keep && !step->node->is_view) node_release_inputs(step->node);
  if (!step->is_target) {
    tensor_release(step->grad);
    step->grad = NULL;
  }
}

// The leaves change only after every sum exists, so a pass that fails leaves them as they were.
static bool fill_leaves(Pass *pass) {
  for (int64_t i = 0; i < pass->count; i++) {
    Step *step = &pass->steps[i];
    if (step->grad && !is_private(step->grad) && !replace_grad(step, kernel_clone(step->grad, step->grad->dtype)))
      return false;
  }
  for (int64_t i = 0; i < pass->count; i++) {
    Step *step = &pass->steps[i];
    if (!step->grad) continue;
    if (step->node->grad) kernel_accumulate(step->grad, step->node->grad);
    tensor_release(step->node->grad);
    step->node->grad = step->grad;
    step->grad = NULL;
  }
  return true;
}

static PassState run_steps(Pass *pass, Backward *b) {
  for (; pass->current < pass->count; finish_step(pass)) {
    const Step *step = &pass->steps[pass->current];
    if (!step->needed || !step->grad) continue;
    size_t mark = scratch_mark();
    if (!describe_step(step, b)) return PASS_FAILED;
    pass->waiting = b->op == &EXTERNAL;
    if (pass->waiting) return PASS_WAITING;
    for (; pass->next_input < b->count; pass->next_input++)
      if (step->inputs[pass->next_input] >= 0 && !deliver(pass, b->op->gradient(b, pass->next_input)))
        return PASS_FAILED;
    scratch_release(mark);
  }
  pass->done = !pass->fills_leaves || fill_leaves(pass);
  return pass->done ? PASS_DONE : PASS_FAILED;
}

PassState pass_run(Pass *pass, Backward *waiting) {
  bool recording = tape_set_recording(pass->record);
  PassState state = run_steps(pass, waiting);
  tape_set_recording(recording);
  return state;
}

bool pass_supply(Pass *pass, Tensor *const *gradients, int count) {
  if (!pass->waiting) return FAIL("the pass is not waiting for gradients");
  const Step *step = &pass->steps[pass->current];
  if (step->node->released) return fail_released(step->node);
  if (count != step->node->count) return FAIL("expected %d gradients, got %d", step->node->count, count);
  for (int input = 0; input < count; input++)
    if (gradients[input] && !shape_equal(&gradients[input]->shape, &step->node->shapes[input]))
      return FAIL("gradient %d has shape %s, but its input has %s", input + 1, SHAPE_TEXT(gradients[input]->shape),
                  SHAPE_TEXT(step->node->shapes[input]));
  bool recording = tape_set_recording(pass->record), done = true;
  while (done && pass->next_input < count) {
    int input = pass->next_input;
    done = step->inputs[input] < 0 || !gradients[input] || deliver(pass, gradients[input]);
    pass->next_input += done;
  }
  tape_set_recording(recording);
  if (!done) return false;
  pass->waiting = false;
  finish_step(pass);
  return true;
}

Tensor *pass_result(Pass *pass, int target) {
  if (!pass->done || target < 0 || target >= pass->target_count) return FAIL_NULL("there is no such result");
  const Target *wanted = &pass->targets[target];
  Tensor *grad = wanted->step < 0 ? NULL : pass->steps[wanted->step].grad;
  if (grad && grad->origin) return grad;
  grad = grad ? kernel_clone(grad, grad->dtype) : tensor_zeros(wanted->dtype, wanted->shape);
  // A constant gradient still belongs on the tape: differentiating it again gives zeros, not an error.
  return grad && (!pass->record || tape_require_grad(grad, true)) ? grad : NULL;
}

Tensor *pass_recorded(Tensor *root, Tensor *seed, Tensor *target) {
  Pass *pass = root ? pass_begin(&(PassRequest){root, seed, &target, 1, .record = true}) : NULL;
  Backward unused;
  Tensor *gradient = pass && pass_run(pass, &unused) == PASS_DONE ? tensor_borrow(pass_result(pass, 0)) : NULL;
  pass_free(pass);
  return gradient;
}
