-- Does what Sidekiq's retry does, but in one step, to each job whose death is still the one that is named.
-- KEYS: the dead set. ARGV: the namespace, then for each job its member, its score, its queue and the text to push.
local dead, base = KEYS[1], ARGV[1]

-- Redis does not undo a script that fails halfway. This changes nothing, and fails first if the login lacks the right.
redis.call("ZREM", dead, "")

local function retry(member, score, queue, job)
  if tonumber(redis.call("ZSCORE", dead, member)) ~= tonumber(score) then
    return "not dead"
  end
  redis.call("SADD", base .. "queues", queue)
  redis.call("LPUSH", base .. "queue:" .. queue, job)
  redis.call("ZREM", dead, member)
  return "done"
end

local answers = {}
for index = 2, #ARGV, 4 do
  local succeeded, answer = pcall(retry, unpack(ARGV, index, index + 3))
  answers[#answers + 1] = succeeded and answer or (type(answer) == "table" and answer.err or tostring(answer))
end
return answers
