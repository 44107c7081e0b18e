Project: shop
Store:
  Version: v1
  Apps: [web, cache]
