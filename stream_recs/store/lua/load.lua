-- The state and some profiles, as of one moment.
local reply = {redis.call('HGETALL', KEYS[1])}
for i = 2, #KEYS do reply[i] = redis.call('GET', KEYS[i]) or '' end
return reply
