environment: Test
timezone: Europe/Berlin

# The notebook starts the practice systems, and writes their addresses into its copy's .env.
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
    auth: {type: bearer, token: "${SHOP_TOKEN}"}
