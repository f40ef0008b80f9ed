-- The chunks of some rows, with the epoch and cursor that say which commits they hold.
local reply = {redis.call('HMGET', KEYS[1], 'epoch', 'cursor')}
for i = 2, #KEYS do reply[i] = redis.call('LRANGE', KEYS[i], 0, -1) end
return reply
