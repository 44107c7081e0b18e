# A group that exists, and the app whose clusters get the patch.
Group: projects/shop/composite-apps/shop/v1/deployment-intent-groups/live
App: web
# The value of the annotation example.com/public that a Service must have.
Mark: "yes"
