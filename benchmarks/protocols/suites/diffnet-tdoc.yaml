# DiffNet's Syn2Real-TDoc protocol, on forgeries made by people. Give FindIt as images/ with masks/.
protocol: tdoc
sets: [rtm, findit-again, findit]
