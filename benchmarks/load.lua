-- For wrk: random users ask for lists, and one request in ten is a click. Arguments: how many users and items there are.
local users, items

function init(arguments)
  users, items = tonumber(arguments[1]), tonumber(arguments[2])
end

function request()
  local user = math.random(users)
  if math.random(10) > 1 then return wrk.format("GET", "/v1/recommend?user=" .. user) end
  local click = string.format('{"user": "%d", "item": "%d", "type": "click"}', user, math.random(items))
  return wrk.format("POST", "/v1/events", {["Content-Type"] = "application/json"}, click)
end
