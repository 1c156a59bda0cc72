# frozen_string_literal: true

ENV['REDIS_URL'] = ENV.fetch('STORE')
require 'sidekiq'
require 'sidekiq/api'
Redis.silence_deprecations = true

class GatewayTimeout < StandardError; end

# It dies at its first failure, since a retry would come only after a quarter of a minute.
class Charge
  include Sidekiq::Worker
  sidekiq_options queue: 'billing', retry: 0, backtrace: 20

  def perform(args)
    order, account = args.values_at('order', 'account')
    raise RangeError, "no exponent for the currency of order #{order}" if (order % 3).zero?
    raise GatewayTimeout, "the gateway timed out on order #{order}" unless File.exist?('gateway-is-back')

    File.write('charged', "#{order} #{account}\n", mode: 'a')
  end
end

if $PROGRAM_NAME == __FILE__
  command, argument = ARGV
  case command
  when 'work' then exec 'sidekiq', '--require', __FILE__, '--queue', 'billing'
  when 'send' then Integer(argument).times { |order| Charge.perform_async('order' => order, 'account' => (2**53) + 1) }
  else Sidekiq::DeadSet.new.find_job(argument).retry
  end
end
