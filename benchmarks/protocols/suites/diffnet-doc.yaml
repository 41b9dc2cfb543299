# DiffNet's Doc protocol: DocTamper's three test sets, then the cross-domain patches.
protocol: doc
sets:
  - doctamper/DocTamperV1-TestingSet
  - doctamper/DocTamperV1-FCD
  - doctamper/DocTamperV1-SCD
  - doc-protocol/T-SROIE_test
  - doc-protocol/OSTF_test
  - doc-protocol/Tampered-IC13_test
  - doc-protocol/RealTextManipulation_test
