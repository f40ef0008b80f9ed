-- Sets fields of the catalogue, and numbers each item's change so that readers can catch up.
-- KEYS: meta, the items by their last change, the latest calls' tokens, then a hash for each field.
-- ARGV: this call's token, '1' if it changes more than stock, then a JSON list of [item, [[field's index, change]...]].
-- A change is the field's JSON, '' to remove it, or [[a key's JSON, its value's JSON or '']...] to merge into it.
local meta, changes, tokens = unpack(KEYS, 1, 3)

-- An object is stored as {"key"\t:value\n,"key"\t:value\n}, so it is split without decoding, which would round numbers.
local function merged(stored, given)
  local by_key, entries = {}, {}
  for key, value in stored:gmatch('[{,]([^\t]*)\t:([^\n]*)\n') do by_key[key:lower()] = {key, value} end
  for _, pair in ipairs(given) do by_key[pair[1]:lower()] = pair[2] ~= '' and pair or nil end
  for _, pair in pairs(by_key) do entries[#entries + 1] = pair[1] .. '\t:' .. pair[2] .. '\n' end
  table.sort(entries)
  return #entries > 0 and '{' .. table.concat(entries, ',') .. '}' or ''
end

local number = tonumber(string.match(redis.call('HGET', meta, 'catalogue') or '0', '%d+'))
for _, entry in ipairs(cjson.decode(ARGV[3])) do
  local item = entry[1]
  number = number + 1
  redis.call('ZADD', changes, number, item)
  for _, field in ipairs(entry[2]) do
    local hash, value = KEYS[4 + field[1]], field[2]
    if type(value) == 'table' then value = merged(redis.call('HGET', hash, item) or '', value) end
    if value == '' then redis.call('HDEL', hash, item) else redis.call('HSET', hash, item, value) end
  end
end
redis.call('ZADD', tokens, number, ARGV[1])
redis.call('ZREMRANGEBYRANK', tokens, 0, -100001)
redis.call('HSET', meta, 'catalogue', string.format('%d %s', number, ARGV[1]))
if ARGV[2] == '1' then redis.call('HSET', meta, 'described', ARGV[1]) end
