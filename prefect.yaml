# Written by `waybill deploy`. Change the routes, not this file.
# Workers need Waybill installed, and WAYBILL_URL and WAYBILL_TOKEN set.
name: shopware
pull: []
deployments:
- name: customers
  entrypoint: waybill.flows.deployed.customers
  version: waybill-85cf6295d9
  work_pool:
    name: waybill
  schedules:
  - slug: incremental-0b2c5c
    cron: 20 * * * *
    timezone: Europe/Berlin
    parameters:
      run: incremental
  - slug: full-cleanup-d8e484
    cron: 50 3 * * *
    timezone: Europe/Berlin
    parameters:
      run: full
      cleanup: true
- name: deliveries
  entrypoint: waybill.flows.deployed.deliveries
  version: waybill-2aac7e28ec
  work_pool:
    name: waybill
  schedules:
  - slug: incremental-b61013
    cron: '*/15 * * * *'
    timezone: Europe/Berlin
    parameters:
      run: incremental
- name: items
  entrypoint: waybill.flows.deployed.items
  version: waybill-618b295c5f
  work_pool:
    name: waybill
  schedules:
  - slug: incremental-2803b3
    cron: '*/10 * * * *'
    timezone: Europe/Berlin
    parameters:
      run: incremental
  - slug: full-cleanup-0d236f
    cron: 35 */2 * * *
    timezone: Europe/Berlin
    parameters:
      run: full
      cleanup: true
- name: orders
  entrypoint: waybill.flows.deployed.orders
  version: waybill-6f3bc43f29
  work_pool:
    name: waybill
  schedules:
  - slug: incremental-c6ef21
    cron: '*/5 * * * *'
    timezone: Europe/Berlin
    parameters:
      run: incremental
  - slug: full-0823b9
    cron: 10 4 * * 0
    timezone: Europe/Berlin
    parameters:
      run: full
- name: stock
  entrypoint: waybill.flows.deployed.stock
  version: waybill-5a0b2fb81d
  work_pool:
    name: waybill
  schedules:
  - slug: full-c75048
    cron: 5-59/10 * * * *
    timezone: Europe/Berlin
    parameters:
      run: full
