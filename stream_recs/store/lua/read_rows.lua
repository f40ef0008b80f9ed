-- The chunks of some rows, with the epoch and cursor that say which commits they hold.
-- With the rows' numbers in ARGV, a row that has a shortlist gives that.
local reply = {redis.call('HMGET', KEYS[1], 'epoch', 'cursor')}
for i = 3, #KEYS do
  local shortlist = ARGV[i - 2] and redis.call('HGET', KEYS[2], ARGV[i - 2])
  reply[i - 1] = shortlist and {shortlist} or redis.call('LRANGE', KEYS[i], 0, -1)
end
return reply
