version: 1
keys:
- name: app
  sha256: a172cedcae47474b615c54d510a5d84a8dea3032e958587430b413538be3f333
  max_streams: 3
  chars_per_minute: 600.0
  priority: batch
  admin: false
- name: '042'
  sha256: 19158c4a7252e121f7367e7e86a3baabbf93fded76110076cfab2b31eb7df887
  priority: interactive
  admin: true
