# The context study's set. Add --context oracle predicted.
sets: [coinco]
