-- The state changes of a batch, each of them atomic. batch_tracker.py says what they mean.
--
-- KEYS: the run's log, then a batch. ARGV: the action, the token, then the action's own arguments.
-- A batch is a hash: `token` and `deadline` once it is claimed, and a field for each trial reported.

local log, batch = KEYS[1], KEYS[2]
local action, token = ARGV[1], ARGV[2]

local time = redis.call('TIME')
local now = time[1] + time[2] / 1e6
local exists = redis.call('EXISTS', batch) == 1
local holder = redis.call('HGET', batch, 'token')

local function append(event)
    redis.call('XADD', log, '*', 'event', event)
end

local function keep_log()
    redis.call('EXPIRE', log, 3600)
end

local function close(event)
    redis.call('DEL', batch)
    append(event)
    keep_log()
    return 'closed'
end

-- Arguments: the lease in seconds, then pairs of a trial's number and its report.
if action == 'hold' then
    if not exists or (holder and holder ~= token) then
        return 'closed'
    end
    redis.call('HSET', batch, 'token', token, 'deadline', now + ARGV[3])
    for i = 4, #ARGV, 2 do
        if redis.call('HSETNX', batch, ARGV[i], 1) == 1 then
            append(ARGV[i + 1])
        end
    end
    keep_log()
    return 'held'
end

-- Argument: the closing event. An empty token closes a batch only if nobody holds it.
if action == 'close' then
    if exists and (holder or '') == token then
        return close(ARGV[3])
    end
    return exists and 'held' or 'closed'
end

-- Arguments: seconds to keep the batch, seconds of grace, the events for a vanished and for a lost batch.
if action == 'inspect' then
    if not exists then
        return close(ARGV[5])
    elseif holder and now > redis.call('HGET', batch, 'deadline') + ARGV[4] then
        return close(ARGV[6])
    end
    redis.call('EXPIRE', batch, ARGV[3])
    return holder and 'held' or 'offered'
end

return redis.error_reply('unknown action')
