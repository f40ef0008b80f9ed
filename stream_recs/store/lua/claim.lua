-- Gives a shard to the restore or drop whose token is ARGV[1]. With a layout in ARGV[2], its state starts afresh.
local meta = KEYS[1]
if ARGV[2] then
  redis.call('DEL', meta)
  redis.call('HSET', meta, 'layout', ARGV[2])
end
redis.call('HSET', meta, 'replacing', ARGV[1])
