-- The journal's entries from ARGV[1] to ARGV[2], or as many as make a short reply: the first one's parent, then each
-- one's deltas. It stops at one that is gone.
local reply, size = {}, 0
for position = tonumber(ARGV[1]), tonumber(ARGV[2]) do
  local id = string.format('%d-0', position)
  local entry = redis.call('XRANGE', KEYS[1], id, id)[1]
  if not entry then break end
  reply[1] = reply[1] or entry[2][2]
  reply[#reply + 1] = entry[2][4]
  size = size + #entry[2][4] + 2000
  if size > 4000000 then break end
end
return reply
