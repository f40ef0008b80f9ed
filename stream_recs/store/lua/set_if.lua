-- Sets a field of a hash, if another has the expected value. ARGV: that other field, its value, the field, its value.
if redis.call('HGET', KEYS[1], ARGV[1]) ~= ARGV[2] then return 0 end
redis.call('HSET', KEYS[1], ARGV[3], ARGV[4])
return 1
