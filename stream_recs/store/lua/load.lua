-- The state and some profiles, as of one moment.
local reply = {redis.call('HGETALL', KEYS[1])}
for i = 2, #KEYS, 2000 do reply[#reply + 1] = redis.call('MGET', unpack(KEYS, i, math.min(i + 1999, #KEYS))) end
return reply
