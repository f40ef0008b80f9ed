-- Gives the position ARGV[1] to those of the other sources in ARGV that have none, and returns the position of each.
local reply = {}
for i = 2, #ARGV do
  redis.call('HSETNX', KEYS[1], ARGV[i], ARGV[1])
  reply[i - 1] = redis.call('HGET', KEYS[1], ARGV[i])
end
return reply
