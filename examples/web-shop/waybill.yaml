environment: Test
timezone: Europe/Berlin

# Trying mappings connects to neither system, so the notebook needs none of these variables.
connections:
  erp:
    type: service_layer
    url: ${ERP_URL}
    company: SBODEMO
    username: manager
    password: ${ERP_PASSWORD}
  shop:
    type: rest
    url: ${SHOP_URL}
