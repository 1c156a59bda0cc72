-- Does what `job.retry()` does, to each job whose death is still the one that is named.
-- KEYS: the failed set. ARGV: the queue's key prefix, its major version or 0, whether a priority is kept, then for each
-- job its id, its score, and its new data or nothing.
local failed, base, major, keeps_priority = KEYS[1], ARGV[1], ARGV[2], ARGV[3] == "1"

-- Redis does not undo a script that fails halfway. These change nothing, and fail first if the login lacks a right.
redis.call("ZREM", failed, "")
redis.call("HDEL", base .. "meta", "")

local meta = redis.call("HMGET", base .. "meta", "paused", "concurrency", "opts.maxLenEvents")
local is_paused = meta[1] ~= false
local is_full = meta[2] and redis.call("LLEN", base .. "active") >= tonumber(meta[2])

local function enqueue(id, options, priority)
  if keeps_priority and priority > 0 then
    local turn = redis.call("INCR", base .. "pc") % 2 ^ 32
    redis.call("ZADD", base .. "prioritized", priority * 2 ^ 32 + turn, id)
    return
  end
  local is_json, decoded = pcall(cjson.decode, options)
  local is_lifo = is_json and type(decoded) == "table" and decoded.lifo == true
  local list = (is_paused and major == "5") and "paused" or "wait"
  redis.call(is_lifo and "RPUSH" or "LPUSH", base .. list, id)
end

local function rejoin_parent(job, parent)
  if redis.pcall("ZREM", parent .. ":unsuccessful", job) == 1 or redis.pcall("HDEL", parent .. ":failed", job) == 1 then
    redis.pcall("SADD", parent .. ":dependencies", job)
  end
end

local function retry(id, score, data)
  local job = base .. id
  if tonumber(redis.call("ZSCORE", failed, id)) ~= tonumber(score) or redis.call("EXISTS", job) == 0 then
    return "not dead"
  end
  local fields = redis.call("HMGET", job, "opts", "priority", "parentKey", "atm")
  if major == "0" and not fields[4] then
    return "The job was written by a BullMQ before 5, whose retry is not known"
  elseif major == "0" and is_paused then
    return "The queue is paused and does not tell its version, on which the job's list depends. Resume it first"
  end
  if data ~= "" then
    redis.call("HSET", job, "data", data)
  end
  enqueue(id, fields[1], tonumber(fields[2]) or 0)
  redis.call("ZREM", failed, id)
  redis.call("HDEL", job, "finishedOn", "processedOn", "failedReason")
  if fields[3] and redis.pcall("EXISTS", fields[3]) == 1 then
    rejoin_parent(job, fields[3])
  end
  if not is_paused and not is_full then
    redis.pcall("ZADD", base .. "marker", 0, "0")
  end
  redis.pcall("XADD", base .. "events", "MAXLEN", "~", meta[3] or 10000, "*", "event", "waiting", "jobId", id, "prev", "failed")
  return "done"
end

local answers = {}
for index = 4, #ARGV, 3 do
  local succeeded, answer = pcall(retry, unpack(ARGV, index, index + 2))
  answers[#answers + 1] = succeeded and answer or (type(answer) == "table" and answer.err or tostring(answer))
end
return answers
