-- Adds item names, unless another writer has added some since the caller last looked.
local meta, items = KEYS[1], KEYS[2]
if (redis.call('HGET', meta, 'items') or '') ~= ARGV[1] then return 0 end
for i = 3, #ARGV do redis.call('RPUSH', items, ARGV[i]) end
redis.call('HSET', meta, 'items', ARGV[2])
return 1
