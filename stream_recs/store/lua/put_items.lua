-- Sets fields of the catalogue, and numbers each item's change so that readers can catch up.
-- KEYS: meta, the items by their last change, the latest calls' tokens, then a hash for each field.
-- ARGV: this call's token, then a JSON list of [item, [field's index, its JSON or '' to remove it]...].
local meta, changes, tokens = unpack(KEYS, 1, 3)
local number = tonumber(string.match(redis.call('HGET', meta, 'catalogue') or '0', '%d+'))
for _, entry in ipairs(cjson.decode(ARGV[2])) do
  number = number + 1
  redis.call('ZADD', changes, number, entry[1])
  for _, field in ipairs(entry[2]) do
    local hash = KEYS[4 + field[1]]
    if field[2] == '' then redis.call('HDEL', hash, entry[1]) else redis.call('HSET', hash, entry[1], field[2]) end
  end
end
redis.call('ZADD', tokens, number, ARGV[1])
redis.call('ZREMRANGEBYRANK', tokens, 0, -10001)
redis.call('HSET', meta, 'catalogue', string.format('%d %s', number, ARGV[1]))
