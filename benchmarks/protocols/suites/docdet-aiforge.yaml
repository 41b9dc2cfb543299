# The sets that DocDet was built on.
sets: [aiforge-doc/v1, aiforge-doc/v2, gpt4o-receipt]
