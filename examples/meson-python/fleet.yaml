hosts:
  - name: intel
    cpu: Xeon Platinum 8468V
  - name: legacy-vm
    guest: core2duo
