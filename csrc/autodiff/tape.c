#include "autodiff/tape.h"

#include <string.h>

#include "base/memory.h"
#include "kernel/copy.h"

static _Thread_local bool paused;

bool tape_is_recording(void) { return !paused; }

bool tape_set_recording(bool recording) {
  bool before = !paused;
  paused = !recording;
  return before;
}

void node_release_inputs(Node *node) {
  for (int i = 0; i < node->count; i++) {
    tensor_release(node->edges[i].kept.tensor);
    origin_release((Origin *)node->edges[i].node);
    node->edges[i] = (Edge){0};
  }
  tensor_release(node->out.tensor);
  tensor_release(node->extra);
  node->out.tensor = node->extra = NULL;
  node->released = true;
}

// Frees through a queue, because a long chain of operations would overflow the stack.
static void destroy_node(Origin *origin) {
  static _Thread_local Node *queue;
  static _Thread_local bool draining;
  Node *node = (Node *)origin;
  node->next_to_free = queue;
  queue = node;
  if (draining) return;
  for (draining = true; queue; memory_free(node)) {
    node = queue;
    queue = node->next_to_free;
    node_release_inputs(node);
    tensor_release(node->grad);
  }
  draining = false;
}

static Node *new_node(const Op *op, int count) {
  static _Thread_local uint64_t sequence;
  size_t shapes_offset = sizeof(Node) + (size_t)count * sizeof(Edge);
  Node *node = memory_alloc(shapes_offset + (size_t)count * sizeof(Shape));
  if (!node) return NULL;
  memset(node, 0, shapes_offset);
  node->origin = (Origin){1, destroy_node};
  node->op = op;
  node->sequence = ++sequence;
  node->shows_leaf = !op;
  node->count = count;
  node->shapes = (Shape *)((char *)node + shapes_offset);
  return node;
}

bool tape_check_unchanged(const Tensor *tensor) {
  const Node *node = node_of(tensor);
  return !node || node->shows_leaf || node->version == tensor->storage->version ||
         FAIL("the result of %s was changed in place, so its gradient would be wrong", node->op->name);
}

static bool keep(Kept *kept, Tensor *tensor) {
  if (tensor && tensor->storage->exposed) {  // a pointer could change it unseen, so the tape takes its own copy
    Origin *origin = tensor->origin;
    tensor = kernel_clone(tensor, tensor->dtype);
    if (tensor && origin) {
      origin->references++;
      tensor->origin = origin;
      tensor->storage->version = ((Node *)origin)->version;
    }
  }
  if (tensor) *kept = (Kept){tensor_retain(tensor), tensor->storage->version};
  return tensor != NULL;
}

static bool keeps_input(const Call *call, int input) {
  unsigned keeps = call->op->keeps;
  if ((keeps & KEEP_INPUTS) || (input < 3 && (keeps >> input & 1))) return true;
  return (keeps & KEEP_FACTORS) && input < 2 && call->in[1 - input]->origin;
}

Tensor *tape_record(const Call *call, Tensor *result) {
  if (!result || paused || !dtype_is_real(result->dtype)) return result;
  bool tracked = false;
  for (int i = 0; i < call->count; i++) {
    if (!tape_check_unchanged(call->in[i])) return NULL;
    tracked |= call->in[i]->origin != NULL;
  }
  if (!tracked) return result;

  Node *node = new_node(call->op, call->count);
  if (!node) return NULL;
  result->origin = &node->origin;
  node->version = result->storage->version;
  node->is_view = result->storage == call->in[0]->storage;
  node->shows_leaf = node->is_view && call->in[0]->origin && node_of(call->in[0])->shows_leaf;
  node->extra = tensor_retain(call->extra);
  memcpy(node->arg, call->arg, sizeof node->arg);
  for (int i = 0; i < call->count; i++) {
    Tensor *input = call->in[i];
    node->shapes[i] = input->shape;
    node->edges[i] = (Edge){.node = node_of(input), .dtype = input->dtype};
    if (input->origin) input->origin->references++;
    if (keeps_input(call, i) && !keep(&node->edges[i].kept, input)) return NULL;
  }
  // An alias, since the result itself would hold the node that holds it.
  return !(call->op->keeps & KEEP_OUTPUT) || keep(&node->out, tensor_alias(result)) ? result : NULL;
}

Tensor *op_apply(Call *call) {
  for (int i = 0; i < call->count; i++)
    if (!call->in[i]) return NULL;
  Tensor *result = call->op->forward(call);
  for (int i = 0; i < call->count; i++)
    if (result == call->in[i]) result = tensor_alias(result);
  return call->op->gradient ? tape_record(call, result) : result;
}

Tensor *op_apply_like(const Op *op, const Backward *b, Tensor *first, Tensor *second) {
  Call call = {.op = op, INPUTS(first, second)};
  memcpy(call.arg, b->arg, sizeof call.arg);
  return op_apply(&call);
}

bool tape_require_grad(Tensor *tensor, bool required) {
  const Node *node = node_of(tensor);
  if (required == (node != NULL)) return true;
  if (node && node->op)
    return FAIL("this tensor is the result of %s; use detach() to take it off the tape", node->op->name);
  if (!dtype_is_real(tensor->dtype))
    return FAIL("only f32 and f64 tensors have gradients, got %s", DTYPE_NAMES[tensor->dtype]);
  origin_release(tensor->origin);
  tensor->origin = required ? (Origin *)new_node(NULL, 0) : NULL;
  return !required || tensor->origin;
}

bool tape_set_grad(Tensor *leaf, Tensor *grad) {
  Node *node = node_of(leaf);
  if (!node || node->op) return !grad || FAIL("only a tensor made with grad = true holds a gradient");
  if (grad && !shape_equal(&grad->shape, &leaf->shape))
    return FAIL("a gradient of shape %s does not suit shape %s", SHAPE_TEXT(grad->shape), SHAPE_TEXT(leaf->shape));
  Tensor *stored = grad ? kernel_clone(grad, leaf->dtype) : NULL;
  if (grad && !stored) return false;
  tensor_release(node->grad);
  node->grad = tensor_retain(stored);
  return true;
}

bool tape_begin_write(Tensor *target, const Tensor *source) {
  if (!paused && (target->origin || (source && source->origin)))
    return FAIL("an in-place change cannot carry a gradient; compute a new tensor, or use weft.no_grad");
  for (int axis = 0; axis < target->shape.rank; axis++)
    if (target->stride[axis] == 0 && target->shape.at[axis] > 1 && tensor_count(target) > 0)
      return FAIL("cannot write to an expanded tensor, whose values share memory; clone() it first");
  target->storage->version++;
  return true;
}
