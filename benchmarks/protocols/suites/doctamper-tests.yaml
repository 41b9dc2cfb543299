# DocTamper's own three test sets and protocol.
protocol: doctamper
sets:
  - doctamper/DocTamperV1-TestingSet
  - doctamper/DocTamperV1-FCD
  - doctamper/DocTamperV1-SCD
