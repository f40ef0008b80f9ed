-- Adds a chunk to each of some rows, or replaces their chunks, if a field of `meta` still has the expected value.
-- ARGV: that field, its expected and next values, a token for this step,
-- then for each row its number, its size, 1 to replace, and the chunk.
local meta, sizes = KEYS[1], KEYS[2]
local current, last_step = unpack(redis.call('HMGET', meta, ARGV[1], 'step'))
if last_step == ARGV[4] then return 1 end  -- only its reply was lost
if current ~= ARGV[2] then return 0 end
redis.call('HSET', meta, ARGV[1], ARGV[3], 'step', ARGV[4])
for i = 3, #KEYS do
  local row, size, replace, chunk = unpack(ARGV, 4 * i - 7, 4 * i - 4)
  if replace == '1' then redis.call('DEL', KEYS[i]) end
  if chunk ~= '' then redis.call('RPUSH', KEYS[i], chunk) end
  if size == '0' then redis.call('HDEL', sizes, row) else redis.call('HSET', sizes, row, size) end
end
return 1
