-- The ranks of an MPI job. A process that runs alone is rank 1 of 1, and every function here then does nothing.
local autodiff = require "weft.autodiff"
local check = require "weft.check"
local core = require "weft.native"
local util = require "weft.util"

---@class weft.Cluster
---@field rank integer from 1
---@field size integer the number of ranks
---@field part? { first: integer, count: integer, whole: integer, weight: number } this rank's samples, within `share`
local cluster = { rank = 1, size = 1 }

local launched = os.getenv "OMPI_COMM_WORLD_SIZE" or os.getenv "PMIX_RANK" and os.getenv "SLURM_STEP_NUM_TASKS"
if (tonumber(launched) or 1) > 1 then
  if not package.searchpath("weft.mpi", package.cpath) then
    check.fail_in_file "Weft was built without MPI; install Open MPI (libopenmpi-dev), and build Weft again"
  end
  local mpi = require "weft.mpi"
  core.connect_ranks(mpi.link)
  cluster.rank, cluster.size = mpi.rank, mpi.size
  if not os.getenv "OMP_NUM_THREADS" then
    core.threads(math.max(1, math.min(core.threads(), mpi.cores_each)))
  end
end

---The sum over all ranks, each of which must call it.
---@param value any a number or a tensor
---@return any # a number, or a tensor without a gradient
function cluster.sum(value)
  if cluster.size == 1 then
    return value
  end
  return core.is_tensor(value) and core.sum_over_ranks(value) or core.sum_over_ranks(core.tensor(value, "f64")):item()
end

---The first rank's value, on every rank. Use it for a decision that depends on the clock.
---@param value any a number or a tensor
---@return any
function cluster.agree(value)
  if cluster.rank > 1 then
    value = core.is_tensor(value) and core.zeros(value:shape(), value:dtype()) or 0
  end
  return cluster.sum(value)
end

---Gives every rank the first rank's weights.
---@param model weft.Layer
function cluster.agree_on(model)
  if cluster.size > 1 then
    autodiff.no_grad(model.each_tensor, model, function(tensor)
      tensor:set(cluster.agree(tensor))
    end)
  end
end

local summed = autodiff.operation { name = "cluster.total", forward = cluster.sum, gradient = cluster.sum }

---Turns a sum over this rank's samples into one over the whole batch, with its gradient. A loss needs it only where it
---is not a plain mean over the samples.
---@param sum weft.Tensor
---@return weft.Tensor
function cluster.total(sum)
  return cluster.part and cluster.part.count < cluster.part.whole and summed(sum) or sum
end

---Replaces each parameter's gradient with its sum over the ranks, in one exchange.
---@param parameters weft.Tensor[]
function cluster.sum_gradients(parameters)
  local pieces, present = {}, {}
  for position, parameter in ipairs(check.value("cluster.sum_gradients", "parameters", parameters, "list")) do
    check.tensor("cluster.sum_gradients", "each parameter", parameter)
    pieces[position] = (parameter.grad or core.zeros(parameter:shape(), parameter:dtype())):reshape(-1)
    present[position] = parameter.grad and 1 or 0
  end
  pieces[#pieces + 1] = core.tensor(present)
  local sums, start = cluster.sum(core.ops.concat(pieces)), 1
  present = sums:slice({ -#parameters, -1 }):totable()
  for position, parameter in ipairs(parameters) do
    local sum = sums:narrow(1, start, parameter:size()):reshape(parameter:shape()):to(parameter:dtype())
    parameter.grad, start = present[position] > 0 and sum or nil, start + parameter:size()
  end
end

local function end_share(finished, ...)
  cluster.part = nil
  core.share_batch(false)
  if not finished then
    error((...), 0)
  end
  return ...
end

---Calls `action` with this rank's part of a batch that all ranks hold. Within it, `optimizer:minimize` and batch
---normalisation work as on the whole batch.
---@param batch table<string, any>
---@param size integer its number of samples
---@param action fun(part: table<string, any>): ...
---@return any ...
function cluster.share(batch, size, action)
  check.value("cluster.share", "the action", action, "callable")
  if cluster.size == 1 then
    return action(batch)
  end
  local first = math.floor(size * (cluster.rank - 1) / cluster.size) + 1
  local count = math.floor(size * cluster.rank / cluster.size) - first + 1
  cluster.part = { first = first, count = count, whole = size, weight = count / size }
  if size < cluster.size then -- too few to go round, so each rank takes them all
    cluster.part = { first = 1, count = size, whole = size, weight = 1 / cluster.size }
    return end_share(pcall(action, batch))
  end
  local part = {}
  for name, field in pairs(batch) do
    part[name] = core.is_tensor(field) and field:narrow(1, first, count)
      or { util.unpack(field, first, first + count - 1) }
  end
  core.share_batch(true)
  return end_share(pcall(action, part))
end

return cluster
