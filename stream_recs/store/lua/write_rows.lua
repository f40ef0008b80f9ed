-- Adds a chunk to each of some rows, or replaces their chunks, if a field of `meta` still has the expected value.
-- ARGV: that field, its expected and next values, a token for this step, the rows' numbers, sizes and whether to
-- replace as JSON, their chunks, then pairs of a row's number and its shortlist.
local meta, sizes, shortlists = unpack(KEYS, 1, 3)
local current, last_step = unpack(redis.call('HMGET', meta, ARGV[1], 'step'))
if last_step == ARGV[4] then return 1 end  -- only its reply was lost
if current ~= ARGV[2] then return 0 end
redis.call('HSET', meta, ARGV[1], ARGV[3], 'step', ARGV[4])

local rows, size, replace = unpack(cjson.decode(ARGV[5]))
local replaced, replaced_keys, emptied, sized = {}, {}, {}, {}
for i, row in ipairs(rows) do
  if replace[i] then replaced[#replaced + 1], replaced_keys[#replaced + 1] = row, KEYS[3 + i] end
  if size[i] == '0' then emptied[#emptied + 1] = row else sized[#sized + 1], sized[#sized + 2] = row, size[i] end
end
if #replaced > 0 then
  redis.call('DEL', unpack(replaced_keys))
  redis.call('HDEL', shortlists, unpack(replaced))
end
if #emptied > 0 then redis.call('HDEL', sizes, unpack(emptied)) end
if #sized > 0 then redis.call('HSET', sizes, unpack(sized)) end
for i = 1, #rows do
  if ARGV[5 + i] ~= '' then redis.call('RPUSH', KEYS[3 + i], ARGV[5 + i]) end
end
for i = 6 + #rows, #ARGV, 2 do redis.call('HSET', shortlists, ARGV[i], ARGV[i + 1]) end
return 1
