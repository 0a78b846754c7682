hosts:
  - name: intel
    cpu: Xeon Gold 5320
  - name: hygon
    cpu: Hygon C86 7285
  - name: legacy-vm
    guest: core2duo
